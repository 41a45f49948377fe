// Turns a <figure class="plot"> into a Vega specification.
/* exported makePlotSpec */
const FONT = 'system-ui, "Segoe UI", Helvetica, Arial, sans-serif';
const COLOURS = { posterior: '#3b7cb8', prior: '#c96a12', accent: '#c9382b', ink: '#25292e', data: '#c4c2bc' };
const SERIES = ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#7a5195', '#7f7f7f'];

const getColour = (name) => COLOURS[name] ?? SERIES[Number(name) % SERIES.length];
const parseNumbers = (text) => (text ? text.split(' ').map(Number) : []);
const encodeConstants = (properties) =>
  Object.fromEntries(Object.entries(properties).map(([name, value]) => [name, { value }]));

const X = { x: { scale: 'x', field: 'x' } };
const XY = { ...X, y: { scale: 'y', field: 'y' } };
const X2 = { x2: { scale: 'x', field: 'x2' } };
const Y2 = { y2: { scale: 'y', field: 'y2' } };
const FROM_ZERO = { y2: { scale: 'y', value: 0 } };
const FULL_HEIGHT = { y: { value: 0 }, y2: { signal: 'height' } };
const DEFINED = { defined: { signal: 'isValid(datum.y)' } };

// `position` is the positional encoding, and `colourChannel` the property that takes the colour.
const MARKS = {
  area: {
    type: 'area',
    position: { ...XY, ...FROM_ZERO, ...DEFINED },
    colourChannel: 'fill',
    style: { opacity: 0.55 },
    zero: true,
  },
  ribbon: { type: 'area', position: { ...XY, ...Y2, ...DEFINED }, colourChannel: 'fill', style: { opacity: 0.17 } },
  bars: {
    type: 'rect',
    position: { ...XY, ...X2, ...FROM_ZERO },
    colourChannel: 'fill',
    zero: true,
    style: { opacity: 0.65, stroke: 'white', strokeWidth: 0.3 },
  },
  band: { type: 'rect', position: { ...X, ...X2, ...FULL_HEIGHT }, colourChannel: 'fill', style: { opacity: 0.16 } },
  line: { type: 'line', position: { ...XY, ...DEFINED }, colourChannel: 'stroke', style: { strokeWidth: 2 } },
  dashed: {
    type: 'line',
    position: { ...XY, ...DEFINED },
    colourChannel: 'stroke',
    style: { strokeWidth: 1.8, strokeDash: [5, 3] },
  },
  thread: {
    type: 'line',
    position: { ...XY, ...DEFINED },
    colourChannel: 'stroke',
    style: { strokeWidth: 0.6, opacity: 0.7 },
  },
  steps: {
    type: 'line',
    position: XY,
    colourChannel: 'stroke',
    style: { strokeWidth: 1.3, interpolate: 'step' },
    zero: true,
  },
  segments: { type: 'rule', position: { ...XY, ...X2, ...Y2 }, colourChannel: 'stroke', style: { strokeWidth: 2.5 } },
  hairs: {
    type: 'rule',
    position: { ...XY, ...X2, ...Y2 },
    colourChannel: 'stroke',
    style: { strokeWidth: 1.2, opacity: 0.7 },
  },
  rule: { type: 'rule', position: { ...X, ...FULL_HEIGHT }, colourChannel: 'stroke', style: { strokeWidth: 2 } },
  rug: {
    type: 'rule',
    position: { ...X, y: { signal: 'height' }, y2: { signal: 'height - 7' } },
    colourChannel: 'stroke',
    style: { opacity: 0.35 },
  },
  points: { type: 'symbol', position: XY, colourChannel: 'fill', style: { size: 30 } },
  rings: { type: 'symbol', position: XY, colourChannel: 'stroke', style: { size: 36, strokeWidth: 1.6 } },
  cloud: { type: 'symbol', position: XY, colourChannel: 'fill', style: { size: 12, opacity: 0.4 } },
};

function readLayer(element) {
  const { mark, colour, legend, x, y, x2, y2 } = element.dataset;
  return {
    mark: MARKS[mark],
    colour: getColour(colour),
    legend,
    x: parseNumbers(x),
    y: parseNumbers(y),
    x2: parseNumbers(x2),
    y2: parseNumbers(y2),
  };
}

// The range of the finite values, padded by the fraction `margin`, or by more at an infinite end.
function computeExtent(values, margin) {
  const finite = values.filter(Number.isFinite);
  const low = finite.length ? finite.reduce((a, b) => Math.min(a, b)) : 0;
  const high = finite.length ? finite.reduce((a, b) => Math.max(a, b)) : 1;
  const range = high - low || Math.abs(high) / 10 || 1;
  const getPadding = (end) => range * (values.includes(end) || low === high ? 0.3 : margin);
  return [low - getPadding(-Infinity), high + getPadding(Infinity)];
}

function makeLayerRows(layer, xDomain, yDomain) {
  const toPlottable = (value, [low, high]) =>
    Number.isNaN(value) || value === undefined ? null : Number.isFinite(value) ? value : value < 0 ? low : high;
  const rows = layer.x.map((x, i) => ({
    x: toPlottable(x, xDomain),
    y: toPlottable(layer.y[i], yDomain),
    x2: toPlottable(layer.x2[i], xDomain),
    y2: toPlottable(layer.y2[i], yDomain),
  }));
  const isComplete = (row) => ['x', 'y', 'x2', 'y2'].every((name) => row[name] !== null || layer[name].length === 0);
  return layer.mark.position.defined ? rows.filter((row) => row.x !== null) : rows.filter(isComplete);
}

function makeLegend(layers, width) {
  const labelledLayers = layers.filter((layer) => layer.legend);
  if (labelledLayers.length === 0) return { scales: [], legends: [] };
  const makeScale = (name, getValue) => ({
    name,
    type: 'ordinal',
    domain: labelledLayers.map((layer) => layer.legend),
    range: labelledLayers.map(getValue),
  });
  const getChannelColour = (name, layer) => (layer.mark.colourChannel === name ? layer.colour : 'transparent');
  const getShape = ({ mark }) =>
    mark.type === 'symbol' ? 'circle' : mark.colourChannel === 'fill' ? 'square' : 'stroke';
  const maxEntryWidth = 34 + 5.6 * Math.max(...labelledLayers.map((layer) => layer.legend.length));
  const totalWidth = labelledLayers.reduce((sum, layer) => sum + 34 + 5.6 * layer.legend.length, 0);
  return {
    scales: [
      makeScale('fill', (layer) => getChannelColour('fill', layer)),
      makeScale('stroke', (layer) => getChannelColour('stroke', layer)),
      makeScale('shape', getShape),
      makeScale('dash', ({ mark }) => (mark.style.strokeDash ? [3, 2] : [1, 0])),
      makeScale('opacity', ({ mark }) => (mark.colourChannel === 'fill' ? (mark.style.opacity ?? 1) : 1)),
    ],
    legends: [
      {
        fill: 'fill',
        stroke: 'stroke',
        shape: 'shape',
        strokeDash: 'dash',
        opacity: 'opacity',
        orient: 'top',
        direction: 'horizontal',
        offset: 6,
        symbolStrokeWidth: 2,
        symbolSize: 110,
        labelLimit: 280,
        columns: totalWidth < width ? 0 : Math.max(1, Math.floor(width / maxEntryWidth)),
      },
    ],
  };
}

// Very large and very small ticks use scientific notation, and others as many digits as distinguish them.
function getTickFormat([low, high]) {
  const size = Math.max(Math.abs(low), Math.abs(high));
  return size < 1e-3 || (size >= 1e6 && high - low > size / 100) ? '~e' : size < 1e4 ? '~f' : ',~f';
}

function makePlotSpec(figure) {
  const layers = [...figure.querySelectorAll('.layer')].map(readLayer);
  const rows = [...figure.querySelectorAll('.row')].map((row) => row.dataset.name);
  const { title, xTitle, yTitle, top } = figure.dataset;
  const width = figure.classList.contains('wide') ? 664 : 324;
  const xDomain = computeExtent(
    layers.flatMap((layer) => [...layer.x, ...layer.x2]),
    0.02,
  );
  const yValues = layers.flatMap((layer) => [...layer.y, ...layer.y2]);
  const yDomain = rows.length ? [rows.length - 0.4, -0.6] : computeExtent(yValues, 0.04);
  if (layers.some((layer) => layer.mark.zero)) yDomain[0] = 0;
  if (Number(top) > 0) yDomain[1] = Number(top);
  const ticks = { tickCount: width > 400 ? 8 : 4 };
  if (figure.classList.contains('whole') && xDomain[1] - xDomain[0] < ticks.tickCount) {
    ticks.values = Array.from({ length: ticks.tickCount }, (_, i) => Math.ceil(xDomain[0]) + i);
  }
  const yAxis = rows.length
    ? {
        values: rows.map((_, i) => i),
        labelLimit: 140,
        ticks: false,
        domain: false,
        labelPadding: 6,
        encode: { labels: { update: { text: { scale: 'rows', field: 'value' } } } },
      }
    : { title: yTitle, tickCount: 4, format: getTickFormat(yDomain), minExtent: 30 };
  const { scales, legends } = makeLegend(layers, width - 60);
  return {
    width,
    height: rows.length ? (rows.length < 8 ? 24 : 17) * rows.length + 16 : 160,
    padding: 4,
    background: 'white',
    autosize: { type: 'fit-x', contains: 'padding' },
    title: {
      text: title,
      anchor: 'start',
      frame: 'group',
      fontSize: 13,
      fontWeight: 600,
      offset: 6,
      limit: width - 120,
    },
    config: {
      title: { font: FONT, color: COLOURS.ink },
      legend: { labelFont: FONT, labelFontSize: 11 },
      axis: {
        labelFont: FONT,
        titleFont: FONT,
        titleFontWeight: 400,
        titleLimit: 300,
        labelColor: '#4b535c',
        titleColor: '#4b535c',
        gridColor: '#edf0f2',
        domainColor: '#98a1ab',
        tickColor: '#98a1ab',
      },
    },
    data: layers.map((layer, i) => ({ name: `layer${i}`, values: makeLayerRows(layer, xDomain, yDomain) })),
    scales: [
      { name: 'x', domain: xDomain, range: 'width', zero: false },
      { name: 'y', domain: yDomain, range: 'height', zero: false },
      { name: 'rows', type: 'ordinal', domain: rows.map((_, i) => i), range: rows },
      ...scales,
    ],
    axes: [
      {
        scale: 'x',
        orient: 'bottom',
        title: xTitle,
        labelOverlap: true,
        labelSeparation: 6,
        format: getTickFormat(xDomain),
        labelFlush: true,
        ...ticks,
      },
      { scale: 'y', orient: 'left', grid: true, ...yAxis },
    ],
    legends,
    marks: layers.map(({ mark, colour, x }, i) => ({
      type: mark.type,
      from: { data: `layer${i}` },
      clip: true,
      aria: false,
      encode: {
        update: {
          ...mark.position,
          ...encodeConstants({ ...mark.style, [mark.colourChannel]: colour }),
          ...(mark === MARKS.points && x.length > 100 ? encodeConstants({ size: 8 }) : {}),
        },
      },
    })),
  };
}
