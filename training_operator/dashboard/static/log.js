// Follows and searches the log on a job's page. log_feed.py and whole_log.py give the answers.
import { repeat } from "./polling.js";

const POLL_MILLISECONDS = 1000;
// More than one answer can hold, so that a burst leaves the lines before its gap in place.
const MAX_LINES = 10000;
const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });

/** Joins the server's answers into one log: each line once, and a mark wherever some are missing. */
class Joiner {
  position = { feed: "", after: "" };
  // By source, the number of its last line in this feed. NaN for a source from an earlier feed.
  #numbers = new Map();
  // By container, the time of its last line and the texts with that time.
  #latest = new Map();
  // The same when the feed changed. A new feed begins with lines that may be shown already.
  #shownBefore = new Map();
  #sourcesBefore = new Set();
  // Those that are marked. A new feed tells of them again.
  #restarts = new Set();

  /** The lines and marks to add, in the order of their times. */
  take({ feed, after, lines }) {
    if (feed !== this.position.feed) {
      this.#shownBefore = structuredClone(this.#latest);
      this.#sourcesBefore = new Set(this.#numbers.keys());
      for (const source of this.#sourcesBefore) this.#numbers.set(source, NaN);
    }
    this.position = { feed, after };
    return lines.flatMap((line) => this.#rows(line)).sort(byTime);
  }

  #rows(line) {
    const { source, time, text } = line;
    const container = `${line.pod} ${source}`;
    const missed = line.number - 1 - (this.#numbers.get(source) ?? 0);
    this.#numbers.set(source, line.number);
    const old = this.#shownBefore.get(container);
    if (old && (time < old.time || (time === old.time && old.texts.has(text)))) return [];
    // Lines with no time are what a cancel kept of a pod, whose live log the page has shown.
    if (!time && this.#sourcesBefore.has(source)) return [];
    if (this.#latest.get(container)?.time !== time) {
      this.#latest.set(container, { time, texts: new Set() });
    }
    this.#latest.get(container).texts.add(text);
    const marks = [];
    if (Number.isNaN(missed)) marks.push(["gap", "lines may be missing here, from while the page was away"]);
    else if (missed) marks.push(["gap", `${counted(missed, "line")} skipped here`]);
    if (line.restart && !this.#restarts.has(container + line.restart)) {
      this.#restarts.add(container + line.restart);
      marks.push(["restart", line.restart]);
    }
    return [...marks.map(([mark, words]) => ({ source, time, mark, text: words })), line];
  }
}

function byTime(a, b) {
  return (a.time > b.time) - (a.time < b.time);
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function element(name, className, ...children) {
  const made = document.createElement(name);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const part = (selector) => document.querySelector(`#logs ${selector}`);
let replica, joiner, searching;

function address(path, query = {}) {
  const { source } = document.getElementById("logs").dataset;
  return `${source}${path}?${new URLSearchParams({ replica, ...query })}`;
}

function downloadLink(words) {
  return Object.assign(element("a", "", words), { href: address("/download"), download: "" });
}

function row({ source, time, text, cut, mark }) {
  const made = element("div", mark ?? "line");
  made.time = time;
  if (mark) {
    made.append(`${source}: ${text}`);
    if (mark === "gap") made.append(". ", downloadLink("Download the whole log"));
    return made;
  }
  const when = element("time", "", time ? `${CLOCK.format(new Date(time))} ` : "");
  when.title = when.dateTime = time;
  made.append(when, element("span", "source", `[${source}] `), text);
  if (cut) made.append("… ", downloadLink(`download for ${counted(cut, "more character")}`));
  return made;
}

function say(selector, words) {
  const note = part(selector);
  if (note.textContent !== words) note.textContent = words;
  note.hidden = !words;
}

async function update(signal) {
  const log = part(".live");
  if (!log) return;
  // The section is new after the job was missing, or was replaced by one of the same name.
  if (!log.dataset.started) reset(part("[name=replica]").defaultValue);
  const answer = await (await fetch(address("", joiner.position), { signal })).json();
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 8;
  // Containers are read side by side, so a line may belong before some that are shown.
  let next = null;
  for (const each of joiner.take(answer).reverse()) {
    let before = next ? next.previousSibling : log.lastChild;
    while (before && before.time > each.time) [next, before] = [before, before.previousSibling];
    next = log.insertBefore(row(each), next);
  }
  for (let n = log.childElementCount; n > MAX_LINES; n--) {
    log.firstChild.remove();
    log.classList.add("trimmed");
  }
  if (atEnd) log.scrollTop = log.scrollHeight;
  log.dataset.empty = answer.empty;
  say(".problem", answer.problem);
}

function reset(chosen) {
  part("[name=replica]").value = replica = chosen;
  joiner = new Joiner();
  part(".download").href = address("/download");
  const log = part(".live");
  log.replaceChildren();
  log.classList.remove("trimmed");
  Object.assign(log.dataset, { started: "true", empty: "Loading…" });
}

/** Shows the matches in place of the live log, or with no words that log again. */
export async function search(words) {
  searching?.abort();
  const { signal } = (searching = new AbortController());
  part(".live").hidden = Boolean(words);
  part(".matches").hidden = true;
  say(".found", words && "Searching the whole log…");
  if (!words) return part(".live").scrollTo(0, part(".live").scrollHeight);
  try {
    const answer = await (await fetch(address("/search", { q: words }), { signal })).json();
    const { count, lines, problem } = answer;
    const shown = count > lines.length ? `, of which ${lines.length} are shown` : "";
    say(".found", `${counted(count, "matching line")} in the whole log${shown}. ${problem}`);
    part(".matches").replaceChildren(...lines.map(row));
    part(".matches").hidden = !count;
  } catch {
    if (!signal.aborted) say(".found", "The search failed, as the dashboard did not answer.");
  }
}

const refresh = repeat(update, POLL_MILLISECONDS);
refresh();

export function showLogsOf(chosen) {
  if (chosen !== replica) {
    const query = new URLSearchParams(location.search);
    query.set("replica", chosen);
    history.replaceState(null, "", `?${query}`);
    reset(chosen);
    refresh();
  }
  search(part("[name=q]").value);
}
