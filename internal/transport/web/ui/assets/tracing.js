// Lights up the chain of a box in a graph.
// @ts-check

/**
 * @param {Element} graph
 * @param {string} start
 * @param {"from" | "to"} near is the end of an arrow at which it is entered.
 * @param {"from" | "to"} far
 */
function trace(graph, start, near, far) {
  /** @type {Map<string | undefined, SVGPathElement[]>} */
  const arrows = Map.groupBy(graph.querySelectorAll("path"), (arrow) => arrow.dataset[near]);
  /** @type {Set<string | undefined>} */
  const reached = new Set([start]);
  for (const box of reached) {
    for (const arrow of arrows.get(box) ?? []) {
      arrow.classList.add("lit");
      reached.add(arrow.dataset[far]);
    }
  }
  for (const box of graph.querySelectorAll("g")) {
    if (reached.has(box.dataset.box)) box.classList.add("lit");
  }
}

for (const type of ["pointerover", "focusin"]) {
  document.addEventListener(type, ({ target }) => {
    const graph = target instanceof Element && target.closest(".graph");
    if (!graph) return;
    for (const lit of graph.querySelectorAll(".lit")) lit.classList.remove("lit");
    const box = target.closest("g")?.dataset.box;
    if (box === undefined) return;
    trace(graph, box, "from", "to");
    trace(graph, box, "to", "from");
  });
}

document.addEventListener("click", ({ target }) => {
  const box = target instanceof Element && target.closest(".fit:has(:checked) + .graph g");
  if (!box) return;
  box.closest(".graph")?.previousElementSibling?.querySelector("input")?.click();
  box.scrollIntoView({ block: "nearest", inline: "center" });
});
