// Keeps a page current, and handles its forms, links and keyboard shortcuts.
import { search, showLogsOf } from "./log.js";
import { morph } from "./morph.js";
import { repeat } from "./polling.js";

const PAGE_MILLISECONDS = 2000;

async function updatePage(signal) {
  const response = await fetch(location.href, { signal });
  // The page of a deleted job comes with status 404.
  if (!response.ok && response.status !== 404) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = fresh.title;
  for (const part of document.querySelectorAll("[data-live]")) {
    morph(part, fresh.getElementById(part.id));
  }
}

const refreshPage = repeat(updatePage, PAGE_MILLISECONDS, (worked) => {
  document.getElementById("stopped").hidden = worked;
});

function applyFilters(form) {
  const given = [...new FormData(form)].filter(([, value]) => value);
  history.replaceState(null, "", `?${new URLSearchParams(given)}`);
  refreshPage();
}

document.addEventListener("input", ({ target }) => {
  if (target.form?.id === "filters") applyFilters(target.form);
  else if (target.matches("#logs [name=q]") && !target.value) search("");
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.id === "filters") applyFilters(event.target);
  else showLogsOf(event.target.elements.replica.value);
});

document.addEventListener("click", (event) => {
  const column = event.target.closest("[data-sort]");
  if (column) {
    const form = document.getElementById("filters");
    form.elements.sort.value = column.dataset.sort;
    applyFilters(form);
  }
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (link.closest("#replicas")) {
    event.preventDefault();
    showLogsOf(new URL(link.href).searchParams.get("replica"));
    document.querySelector("#logs .live").focus({ preventScroll: true });
    document.getElementById("logs").scrollIntoView();
  } else if (link.hash.startsWith("#failure")) {
    document.querySelector(link.hash).open = true;
  }
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const group = event.target.closest("[data-arrows]");
  let next;
  if (group) next = neighbour([...group.querySelectorAll("a")], event.target, event.key);
  if (event.key === "/" && !event.target.matches("input")) next = document.getElementById("search");
  if (event.key === "ArrowDown" && event.target.id === "search") {
    next = document.querySelector("#jobs .name a");
  }
  if (next) {
    event.preventDefault();
    next.focus();
  }
});

/** The link that an arrow key leads to, in a table or in a grid. */
function neighbour(links, link, key) {
  const index = links.indexOf(link);
  const top = links[0].getBoundingClientRect().top;
  const secondRow = links.findIndex((each) => each.getBoundingClientRect().top > top);
  const row = secondRow > 0 ? secondRow : links.length;
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -row, ArrowDown: row };
  return { Home: links[0], End: links.at(-1) }[key] ?? links[index + steps[key]];
}
