const text = document.getElementById("text");
const tip = document.getElementById("tip");

function show(token) {
  tip.hidden = !token.dataset?.tip;
  if (tip.hidden) return;
  tip.replaceChildren();
  for (const line of token.dataset.tip.split("\n")) {
    const row = tip.insertRow();
    for (const cell of line.split("\t")) row.insertCell().textContent = cell;
  }
  tip.style.left = 0;
  const box = token.getBoundingClientRect();
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  const below = box.bottom + tip.offsetHeight + 8 < innerHeight;
  tip.style.left = scrollX + Math.max(8, Math.min(box.left, room)) + "px";
  tip.style.top = scrollY + (below ? box.bottom + 4 : box.top - tip.offsetHeight - 4) + "px";
}

// Not mouseover, which a jump from the list also fires, for whatever token lands under the pointer.
text.addEventListener("mousemove", (event) => show(event.target));
document.getElementById("places").addEventListener("click", (event) => {
  const token = event.target.hash && document.querySelector(event.target.hash);
  if (!token) return;
  event.preventDefault();
  token.scrollIntoView({ block: "center" });
  token.focus();
});
text.addEventListener("focusin", (event) => show(event.target));
text.addEventListener("mouseleave", () => show(document.activeElement));
text.addEventListener("focusout", () => (tip.hidden = true));
text.addEventListener("keydown", (event) => {
  if (event.key === "Escape") tip.hidden = true;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const next = step && document.getElementById("t" + (Number(event.target.id.slice(1)) + step));
  if (next) {
    event.preventDefault();
    next.focus();
  }
});
