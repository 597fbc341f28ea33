// Repeats a request for as long as the page shows.

// The server answers from memory, so one that takes this long is not there.
const TIMEOUT_MILLISECONDS = 10000;

/**
 * Runs `update` again and again, and tells `done` each time whether it worked.
 * The function that it returns runs it at once.
 */
export function repeat(update, milliseconds, done = () => {}) {
  let timer, running;
  async function run() {
    clearTimeout(timer);
    running?.abort();
    if (document.hidden) return;
    const mine = (running = new AbortController());
    const signal = AbortSignal.any([mine.signal, AbortSignal.timeout(TIMEOUT_MILLISECONDS)]);
    const worked = await update(signal).then(() => true, () => false);
    if (mine.signal.aborted) return;
    done(worked);
    timer = setTimeout(run, milliseconds);
  }
  document.addEventListener("visibilitychange", run);
  timer = setTimeout(run, milliseconds);
  return run;
}
