// Shortcuts only: every page works without this script.
const KEYS = { ArrowLeft: "a[rel=prev]", ArrowRight: "a[rel=next]", Escape: "a[data-key=Escape]" };

document.addEventListener("keydown", (event) => {
  const modified = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
  if (modified || !KEYS[event.key] || event.target.closest("input, select, [role=region]")) return;
  document.querySelector(KEYS[event.key])?.click();
});

function markLost(image) {
  const note = document.createElement("span");
  note.className = "absent";
  note.textContent = "The image did not load";
  image.parentElement.replaceChildren(note);
}

for (const image of document.querySelectorAll(".picture img")) {
  image.addEventListener("error", () => markLost(image));
  if (image.complete && image.currentSrc && !image.naturalWidth) markLost(image);
}
