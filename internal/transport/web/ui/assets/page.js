// What every page does in the browser. Pages work without it, less comfortably.
// @ts-check
"use strict";

/**
 * Handles an event on whatever matches a selector, now or after a swap.
 * @param {string} type
 * @param {string} selector
 * @param {(element: HTMLElement, event: Event) => void} handle
 */
function delegate(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element instanceof HTMLElement) handle(element, event);
  });
}

/** @param {string} text is read out by a screen reader. */
function announce(text) {
  document.getElementById("announcer")?.replaceChildren(text);
}

/** @param {boolean} offline */
function showOffline(offline) {
  document.getElementById("offline")?.toggleAttribute("hidden", !offline);
}

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

delegate("click", "[data-theme-switch]", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem("theme", root.dataset.theme);
});

delegate("click", "[data-copy]", async (button) => {
  const code = button.parentElement?.querySelector("code");
  if (!code) return;
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // There is no clipboard over plain HTTP.
    getSelection()?.selectAllChildren(code);
    button.textContent = "Selected";
  }
  announce(button.textContent);
  setTimeout(() => (button.textContent = "Copy"), 2000);
});

delegate("click", "[data-confirm]", (button, event) => {
  if (!confirm(button.dataset.confirm)) event.preventDefault();
});

document.addEventListener("click", (event) => {
  const menu = document.querySelector(".menu[open]");
  if (event.target instanceof Node && !menu?.contains(event.target)) menu?.removeAttribute("open");
});
delegate("keydown", ".menu", (menu, event) => {
  if (event instanceof KeyboardEvent && event.key === "Escape") menu.removeAttribute("open");
});

/** Puts the keyboard where the last action's result is. */
function focusResult() {
  for (const selector of ["[aria-invalid]", "#refusal", "#secret"]) {
    const element = document.querySelector(selector);
    if (element instanceof HTMLElement) return element.focus();
  }
}

document.addEventListener("DOMContentLoaded", focusResult);

/**
 * The server never sends a secret back, so a refused form gets it from here.
 * @type {Map<string, string>}
 */
const typed = new Map();

delegate("htmx:beforeSwap", "main", (main, event) => {
  if (event.target !== main) return;
  for (const field of main.querySelectorAll("textarea, [data-secret]")) {
    if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) typed.set(field.id, field.value);
  }
});
delegate("htmx:afterSettle", "main", (main, event) => {
  if (event.target !== main) return;
  for (const [id, value] of document.getElementById("refusal") ? typed : []) {
    const field = document.getElementById(id);
    if ((field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) && "secret" in field.dataset) field.value = value;
  }
  typed.clear();
  focusResult();
});

// Only a proxy answers a script with an error. The server itself sends words to show.
for (const type of ["htmx:sendError", "htmx:responseError"]) document.addEventListener(type, () => showOffline(true));
document.addEventListener("htmx:beforeOnLoad", () => showOffline(false));

/** Hides the parts of forms that do not apply to what is chosen. */
function showRelevant() {
  for (const part of document.querySelectorAll("[data-only]")) {
    const form = part.closest("form");
    if (!(part instanceof HTMLElement) || !form) continue;
    const chosen = String(new FormData(form).getAll(part.dataset.only ?? "").at(-1));
    part.hidden = !part.dataset.values?.split(" ").includes(chosen);
  }
}
for (const type of ["DOMContentLoaded", "change", "htmx:afterSettle"]) document.addEventListener(type, showRelevant);
