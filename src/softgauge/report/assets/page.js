"use strict";

// A figure is drawn once it has a size, so one in a folded block waits until that is opened.
function drawFigures() {
  for (const plot of document.querySelectorAll(".plot:empty")) {
    if (plot.closest("details:not([open])")) continue;
    const figure = JSON.parse(plot.nextElementSibling.textContent);
    if (matchMedia("(pointer: coarse)").matches) figure.layout.dragmode = false; // let a finger scroll the page
    Plotly.newPlot(plot, figure);
  }
}

addEventListener("toggle", drawFigures, true);
addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll("details")) folded.open = true;
  drawFigures();
});
drawFigures();
