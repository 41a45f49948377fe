// Draws every figure, and adds a link that saves it as SVG. Wraps long formulas.
/* global linkModule, makeGraphSpec, makePlotSpec */
Object.assign(
  linkModule('vega-dataflow').transforms,
  ...['vega-transforms', 'vega-view-transforms', 'vega-encode'].map(linkModule),
);

async function drawFigure(figure) {
  const spec = figure.classList.contains('graph') ? makeGraphSpec(figure) : makePlotSpec(figure);
  const container = document.createElement('div');
  figure.replaceChildren(container);
  const view = new (linkModule('vega-view').View)(linkModule('vega-parser').parse(spec), {
    container,
    renderer: 'svg',
    logLevel: linkModule('vega-util').Warn,
  });
  await view.runAsync();
  const saveLink = Object.assign(document.createElement('a'), {
    className: 'save',
    textContent: 'Save SVG',
    download: figure.dataset.title.replace(/[^\p{L}\p{N}]+/gu, '-').replace(/^-|-$/g, '') + '.svg',
    href: URL.createObjectURL(new Blob([await view.toSVG()], { type: 'image/svg+xml' })),
  });
  figure.append(saveLink);
}

// MathML breaks no lines, so a formula that is too long is split after its operators into inline segments.
function wrapFormula(formula) {
  const math = formula.querySelector('math');
  const parts = [...math.firstElementChild.children];
  math.remove();
  let segment = null;
  for (const part of parts) {
    if (!segment) {
      segment = formula.appendChild(math.cloneNode());
      segment.setAttribute('display', 'inline');
      segment.setAttribute('displaystyle', 'true');
    }
    segment.append(part);
    if (!/^([-+−=∝∼≈⇒,]$|,\s)/.test(part.textContent)) continue;
    part.setAttribute('form', 'infix');
    segment = null;
  }
}

[...document.querySelectorAll('.formula')]
  .filter((formula) => formula.scrollWidth > formula.clientWidth)
  .forEach(wrapFormula);

// A figure that fails does not prevent the others from being drawn.
Promise.all(
  [...document.querySelectorAll('figure')].map((figure) =>
    drawFigure(figure).catch((error) => {
      console.error(error);
      figure.textContent = `${figure.dataset.title} could not be drawn.`;
    }),
  ),
).then(() => document.body.classList.add('drawn'));
