// Closes a resource's page with Escape, or with a click beside it, and keeps the report where it was.

function closeSheet() {
  if (!document.querySelector(".sheet:target")) return;
  // A name that nothing has ends the match without scrolling.
  location.hash = "-";
}

addEventListener("keydown", (event) => event.key === "Escape" && closeSheet());
addEventListener("click", (event) => {
  if (event.target instanceof Element && event.target.matches(".sheet, .sheet .close")) {
    event.preventDefault();
    closeSheet();
  }
});
