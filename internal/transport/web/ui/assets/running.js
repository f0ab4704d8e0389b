// What keeps a page up to date. It is joined after page.js, and uses its functions.
// @ts-check

/** @type {{ajax(verb: string, url: string, options: object): Promise<void>, trigger(target: Element, name: string): void}} */
const ajax = Reflect.get(globalThis, "htmx");

const pollInterval = 4000;

setInterval(() => {
  if (document.hidden || getSelection()?.isCollapsed === false) return;
  for (const part of document.querySelectorAll("[data-poll]")) {
    if (!part.matches(":active, :has(:focus-visible)")) ajax.trigger(part, "poll");
  }
}, pollInterval);

/** @type {EventSource | undefined} */
let stream;
/** @type {Element | null} */
let streamOwner = null;

/** Follows the run on the page. A hidden tab lets go, since a browser has few connections to a host. */
function follow() {
  const owner = document.hidden ? null : document.querySelector("[data-live]");
  if (owner === streamOwner) return;
  stream?.close();
  streamOwner = owner;
  if (!(owner instanceof HTMLElement)) return;
  const source = (stream = new EventSource(owner.dataset.live ?? ""));
  let failures = 0;
  source.onopen = () => {
    failures = 0;
    showOffline(false);
  };
  source.onerror = () => {
    // The server ends a quiet stream, which is the first.
    showOffline(++failures > 1);
    if (source.readyState === EventSource.CLOSED) setTimeout(reloadRun, pollInterval);
  };
  source.onmessage = (event) => (event.data === "stage" ? reloadRun() : ajax.trigger(document.body, "live-" + event.data));
}

/** Reads the whole run again, and keeps what is being typed and the reader's place. */
async function reloadRun() {
  stream?.close();
  const drafts = [...document.querySelectorAll("textarea")].filter((area) => area.value);
  const focused = document.activeElement?.id ?? "";
  const kept = document.querySelector("[hx-preserve]");
  let top = 0;
  let restoreGraph = () => {};
  const measure = () => {
    top = kept?.getBoundingClientRect().top ?? 0;
    restoreGraph = rememberGraph();
  };
  document.body.addEventListener("htmx:beforeSwap", measure);
  try {
    await ajax.ajax("get", location.href, { source: document.body, target: "main", select: "main", swap: "outerHTML" });
  } catch {
    // The page says that the server did not answer.
  }
  document.body.removeEventListener("htmx:beforeSwap", measure);
  restoreGraph();
  if (kept?.isConnected && top < 0) scrollBy(0, kept.getBoundingClientRect().top - top);
  for (const draft of drafts.filter((area) => !area.isConnected)) {
    // If there is nothing left to decide, what was to go with the decision can still be a comment.
    const area = document.getElementById(draft.id) ?? document.querySelector("#commenting textarea");
    if (!(area instanceof HTMLTextAreaElement)) continue;
    area.value = [area.value, draft.value].filter(Boolean).join("\n\n");
    area.closest("details")?.setAttribute("open", "");
  }
  document.getElementById(focused)?.focus({ preventScroll: true });
  const owner = document.querySelector("[data-live]");
  if (owner instanceof HTMLElement && stream?.readyState !== EventSource.CLOSED) announce(owner.dataset.status ?? "");
  else if (owner === streamOwner && owner) setTimeout(reloadRun, pollInterval);
}

/** @returns {() => void} what gives the next page's graph the zoom and the place of this one. */
function rememberGraph() {
  const { scrollLeft: left = 0, scrollTop: top = 0 } = document.querySelector(".graph") ?? {};
  const fitted = document.querySelector(".fit :checked") !== null;
  return () => {
    const fit = document.querySelector(".fit input");
    if (fit instanceof HTMLInputElement) fit.checked = fitted;
    document.querySelector(".graph")?.scrollTo({ left, top });
  };
}

/** Copies each resource's step from the progress to its row. */
function markSteps() {
  const steps = document.getElementById("progress")?.dataset.steps;
  for (const mark of document.querySelectorAll("[data-step]")) {
    if (!(mark instanceof HTMLElement)) continue;
    if (!steps) {
      if (mark.hasChildNodes()) mark.replaceChildren();
      continue;
    }
    const step = steps[Number(mark.dataset.step)];
    const look = mark.dataset.shown !== step && document.querySelector(`[data-step-look="${step}"]`);
    if (!(look instanceof HTMLTemplateElement)) continue;
    mark.dataset.shown = step;
    mark.replaceChildren(look.content.cloneNode(true));
  }
}

let logScrolledTo = 0;

// A log stays at its end until its reader scrolls up, and again once they are back.
document.addEventListener("scroll", ({ target: log }) => {
  if (!(log instanceof HTMLElement) || !("tail" in log.dataset)) return;
  if (log.scrollHeight - log.scrollTop - log.clientHeight < 40) log.dataset.tail = "";
  else if (log.scrollTop < logScrolledTo) log.dataset.tail = "left";
  logScrolledTo = log.scrollTop;
}, true);

// Meanwhile it is left as it is, so that nothing is dropped while they read it.
delegate("htmx:beforeRequest", '.log[data-tail="left"] [data-follow]', (_, event) => event.preventDefault());

function showTail() {
  const log = document.querySelector(".log[data-tail]");
  if (!(log instanceof HTMLElement)) return;
  if (!log.dataset.tail) log.scrollTo({ top: log.scrollHeight });
  // A box that is moved to a new page loses its place.
  else if (log.scrollTop === 0) log.scrollTo({ top: logScrolledTo });
  logScrolledTo = log.scrollTop;
}
document.addEventListener("htmx:afterSwap", showTail);

for (const type of ["DOMContentLoaded", "htmx:afterSettle", "visibilitychange"]) {
  document.addEventListener(type, () => {
    follow();
    markSteps();
    showTail();
  });
}

delegate("click", "[data-in-place]", (_, event) => event.preventDefault());
