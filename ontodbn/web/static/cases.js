// Shows a what-if in place, so that the page keeps its position. Without this, the same links load a page.
let latest;

async function swap(address) {
  const main = document.querySelector("main");
  latest = address;
  main.setAttribute("aria-busy", "true");
  const answer = await fetch(address).catch(() => null);
  const text = answer?.ok && !answer.redirected && await answer.text();
  if (latest !== address) return;
  if (!text) return location.assign(address);
  const page = new DOMParser().parseFromString(text, "text/html");
  const { id } = document.activeElement, top = document.activeElement.getBoundingClientRect().top;
  const draft = main.querySelector("#note")?.value;
  main.replaceWith(page.querySelector("main"));
  document.querySelector("footer").replaceWith(page.querySelector("footer"));
  history.replaceState(null, "", address);
  if (draft) document.querySelector("#note").value = draft;
  const again = id && document.getElementById(id);
  if (document.querySelector("[role=alert]")) scrollTo(0, 0);
  else if (again) {
    again.focus({ preventScroll: true });
    scrollBy({ top: again.getBoundingClientRect().top - top, behavior: "instant" });
  }
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-swap]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  swap(link.href);
});

// The second of two quick taps can land on the next page, and must not answer or undo there.
document.querySelector(".guide")?.addEventListener("click", (event) => {
  const early = event.pointerType === "touch" && performance.now() < 500;
  if (event.target.closest("button") && (early || event.detail > 1)) event.preventDefault();
});

for (const button of document.querySelectorAll("[data-print]")) {
  button.hidden = false;
  button.addEventListener("click", () => print());
}
