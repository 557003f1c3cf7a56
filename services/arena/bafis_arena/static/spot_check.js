"use strict";

const form = document.getElementById("answer");
const picture = document.getElementById("picture");
let leaving = false;
let pointing = false; // Arrow keys pass over options, and must not save on the way.

function saveIfComplete() {
  if (form.checkValidity()) form.requestSubmit();
}

document.addEventListener("submit", (event) => {
  if (leaving) event.preventDefault();
  leaving = true;
});
// A page from the back button shows a face that has been answered since.
window.addEventListener("pageshow", (event) => event.persisted && location.replace("/"));
document.addEventListener("pointerdown", () => { pointing = true; });

document.addEventListener("keydown", (event) => {
  pointing = false;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const control = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  if (!control) return;
  event.preventDefault();
  const unseen = form && control.form === form && !picture.complete;
  if (leaving || event.repeat || unseen) return;
  control.click();
  if (control.type === "radio") saveIfComplete();
});

if (form) {
  form.addEventListener("change", () => pointing && saveIfComplete());
  // Nobody labels a face that they haven't seen, by touch any more than by key.
  form.addEventListener("click", (event) => picture.complete || event.preventDefault());
  const showLoss = () => { document.getElementById("lost").hidden = false; };
  picture.addEventListener("error", showLoss);
  if (picture.complete && !picture.naturalWidth) showLoss();
}
document.documentElement.classList.add("keyed");
