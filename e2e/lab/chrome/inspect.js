// Returns what is wrong with the page, as sentences.
// @ts-check
(() => {
  /** @type {Set<string>} */
  const faults = new Set();
  /** @param {Element} e */
  const show = (e) => e.outerHTML.slice(0, 120);

  /** @param {string} colour @returns {number[]} red, green and blue from 0 to 255, and any alpha */
  const channels = (colour) => (colour.match(/[\d.]+/g) ?? []).map(Number);

  /** @param {string} colour @returns {number} its relative luminance, as WCAG defines it */
  function luminance(colour) {
    const [r, g, b] = channels(colour).map((c) => ((c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  }

  /** @param {Element | null} e @returns {string} */
  function ground(e) {
    if (!e) return "rgb(255, 255, 255)";
    const box = e instanceof SVGTextElement && e.parentElement?.querySelector("rect");
    const colour = box ? getComputedStyle(box).fill : getComputedStyle(e).backgroundColor;
    return channels(colour)[3] === 0 ? ground(e.parentElement) : colour;
  }

  for (const e of document.body.querySelectorAll("*")) {
    if (!e.checkVisibility() || e.closest(".unseen, .skip")) continue;
    if (e.matches("input, select, textarea") || [...e.childNodes].some((n) => n instanceof Text && n.data.trim())) {
      const style = getComputedStyle(e);
      const [dark, light] = [luminance(e instanceof SVGElement ? style.fill : style.color), luminance(ground(e))].sort((a, b) => a - b);
      const ratio = (light + 0.05) / (dark + 0.05);
      if (ratio < 4.5) faults.add(`a contrast of ${ratio.toFixed(2)} in ${show(e)}`);
    }
    if (e.matches("input, select, textarea, progress") && !Reflect.get(e, "labels")?.length) faults.add(`no label for ${show(e)}`);
    if (e.matches("a, button, summary") && !e.textContent?.trim() && !e.ariaLabel) faults.add(`no name for ${show(e)}`);
    if (e.id && document.getElementById(e.id) !== e) faults.add(`a second element with the id ${e.id}`);
  }
  if (document.querySelectorAll("h1").length !== 1) faults.add("not exactly one h1");
  if (document.documentElement.scrollWidth > document.documentElement.clientWidth) faults.add("it is wider than the screen");
  return [...faults].slice(0, 10);
})();
