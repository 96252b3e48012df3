"use strict";

const all = (scope, selector) => [...scope.querySelectorAll(selector)];
const highlights = (frame) => all(frame.contentDocument, "[data-selfheal-field]");

// Scrolls the frame alone, to where most of the elements are in view. scrollIntoView() would move the report too.
function bringIntoView(frame, elements) {
  const view = frame.contentWindow;
  for (const element of elements) {
    for (let box = element.parentElement; box && box !== view.document.scrollingElement; box = box.parentElement) {
      const below = element.getBoundingClientRect().top - box.getBoundingClientRect().top;
      if (below < 0 || below > box.clientHeight) box.scrollTop += below - box.clientHeight / 3;
    }
  }
  const boxes = elements.map((element) => element.getBoundingClientRect()).filter((box) => box.width);
  if (!boxes.length) return;
  const groups = boxes.map(({ top }) => boxes.filter((box) => box.top >= top && box.top - top < view.innerHeight - 50));
  const best = groups.reduce((one, other) => (other.length > one.length ? other : one));
  const span = (low, high, room) => {
    const start = Math.min(...best.map((box) => box[low]));
    return start - Math.max((room - (Math.max(...best.map((box) => box[high])) - start)) / 2, 12);
  };
  const sideways = best.some((box) => box.left < 0 || box.right > view.innerWidth);
  view.scrollBy(sideways ? span("left", "right", view.innerWidth) : 0, span("top", "bottom", view.innerHeight));
}

function prepare(frame) {
  for (const holder of all(frame.contentDocument, "[data-selfheal-holder]")) {
    const hidden = frame.contentWindow.getComputedStyle(holder).display === "none";
    if (hidden) holder.style.setProperty("display", "block", "important");
  }
  bringIntoView(frame, all(frame.contentDocument, "selfheal-name"));
}

// A frame has no layout while its section is closed, so each waits until it comes near the window.
const nearby = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      nearby.unobserve(target);
      prepare(target);
    }
  },
  { rootMargin: "1500px" },
);
addEventListener("load", () => all(document, "iframe").forEach((frame) => nearby.observe(frame)));

function choose(button) {
  const incident = button.closest(".incident");
  const chosen = button.getAttribute("aria-pressed") === "false";
  for (const other of all(incident, "[data-field]")) other.setAttribute("aria-pressed", chosen && other === button);
  for (const frame of all(incident, "iframe")) {
    for (const each of highlights(frame)) {
      const own = each.dataset.selfhealField === button.dataset.field;
      each.toggleAttribute("data-selfheal-chosen", chosen && own);
      each.toggleAttribute("data-selfheal-faded", chosen && !own && each.localName.startsWith("selfheal"));
    }
    bringIntoView(frame, all(frame.contentDocument, `selfheal-name${chosen ? "[data-selfheal-chosen]" : ""}`));
  }
  if (chosen) incident.querySelector(".panes").scrollIntoView({ block: "nearest" });
}

async function copy(button) {
  let copied = true;
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
  } catch {
    // The clipboard API is missing where the report is served over plain HTTP.
    const box = Object.assign(document.createElement("textarea"), { value: button.dataset.copy, className: "unseen" });
    button.after(box);
    box.select();
    copied = document.execCommand("copy");
    box.remove();
    button.focus();
  }
  button.dataset.words ??= button.textContent;
  button.textContent = document.getElementById("spoken").textContent = copied ? "Copied" : "Not allowed";
  setTimeout(() => {
    button.textContent = button.dataset.words;
    document.getElementById("spoken").textContent = "";
  }, 1600);
}

function filter(words) {
  const pageTypes = all(document, ".page-type");
  for (const each of pageTypes) each.hidden = !each.dataset.name.toLowerCase().includes(words.trim().toLowerCase());
  for (const each of all(document, ".spider, .calm")) each.hidden = !each.querySelector(".page-type:not([hidden])");
  for (const each of all(document, ".calm")) each.open = Boolean(words);
  const shown = pageTypes.filter((each) => !each.hidden).length;
  document.querySelector(".filter output").textContent = words ? `${shown} of ${pageTypes.length} page types` : "";
}

addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-field]")) choose(target);
});
addEventListener("input", ({ target }) => target.matches(".filter input") && filter(target.value));
for (const each of all(document, ".copy, .filter")) each.hidden = false;
