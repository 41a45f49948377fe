// Lays out a <figure class="graph"> in layers, parents above children, and returns it as a Vega specification.
// A plate is placed as one block among its neighbours, so that nothing else overlaps it.
/* global COLOURS, FONT, encodeConstants, parseNumbers */
/* exported makeGraphSpec */
const NODE_HALF_HEIGHT = 17;
const GAP = 20;
const PLATE_MARGIN = 11;
const CAPTION_HEIGHT = 13;

function readNodes(figure) {
  const nodes = [...figure.querySelectorAll('.node')].map((element) => ({
    name: element.dataset.name,
    role: element.dataset.role,
    parents: parseNumbers(element.dataset.parents),
    plates: [...element.children].map((plate) => plate.dataset.name),
    children: [],
    halfWidth: Math.max(NODE_HALF_HEIGHT, 9 + 3.9 * [...element.dataset.name].length),
    x: 0,
  }));
  for (const node of nodes) {
    node.hasSelfLoop = node.parents.some((parent) => nodes[parent] === node);
    node.parents = node.parents.map((parent) => nodes[parent]).filter((parent) => parent !== node);
    for (const parent of node.parents) parent.children.push(node);
  }
  const isRandom = (node) => node.role === 'unknown' || node.role === 'observed';
  return nodes.filter((node) => isRandom(node) || node.children.length + node.parents.length > 0);
}

// Arrays may depend on one another, so an edge that would close a cycle points upwards.
function assignLayers(nodes) {
  const computeLayer = (node) => {
    if (node.layer === undefined) {
      node.layer = -1;
      node.layer = 1 + Math.max(-1, ...node.parents.map(computeLayer));
    }
    return node.layer;
  };
  nodes.forEach(computeLayer);
  // Ancestors of observed nodes move to the lowest possible layer; the others go directly below their parents.
  const nodesByLayer = [...nodes].sort((a, b) => a.layer - b.layer);
  for (const node of [...nodesByLayer].reverse()) {
    const childLayers = node.children.filter((child) => child.reachesObserved).map((child) => child.layer);
    node.reachesObserved = node.role === 'observed' || childLayers.length > 0;
    if (childLayers.length > 0 && node.role !== 'observed')
      node.layer = Math.max(node.layer, Math.min(...childLayers) - 1);
  }
  for (const node of nodesByLayer.filter((each) => !each.reachesObserved)) {
    node.layer = 1 + Math.max(-1, ...node.parents.map((parent) => parent.layer));
  }
  for (const node of nodes) Object.assign(node, { first: node.layer, last: node.layer, members: [node] });
}

function buildPlate(nodes, depth, caption) {
  const parts = nodes.filter((node) => node.plates.length === depth);
  for (const inner of new Set(nodes.map((node) => node.plates[depth]).filter(Boolean))) {
    parts.push(
      buildPlate(
        nodes.filter((node) => node.plates[depth] === inner),
        depth + 1,
        inner,
      ),
    );
  }
  const layers = nodes.map((node) => node.layer);
  return { caption, parts, members: nodes, first: Math.min(...layers), last: Math.max(...layers), x: 0 };
}

const listPlates = (block) => (block.parts ?? []).flatMap((part) => (part.parts ? [part, ...listPlates(part)] : []));

function shiftBlock(block, distance) {
  block.x += distance;
  for (const part of block.parts ?? []) shiftBlock(part, distance);
}

// Moves each part towards its neighbours, as far as the other parts allow.
function arrangePlate(plate) {
  for (const part of plate.parts) if (part.parts) arrangePlate(part);
  for (const part of plate.parts) {
    const offsets = part.members.flatMap((node) =>
      [...node.parents, ...node.children]
        .filter((other) => !part.members.includes(other))
        .map((other) => other.x - node.x),
    );
    part.targetX = part.x + (0.7 * offsets.reduce((a, b) => a + b, 0)) / Math.max(offsets.length, 1);
  }
  const order = [...plate.parts].sort((a, b) => a.targetX - b.targetX);
  // The non-overlapping positions nearest to the targets, if the parts move only towards `side`.
  const packParts = (side, getTarget) => {
    const positions = new Map();
    for (const part of side > 0 ? order : [...order].reverse()) {
      const limits = [...positions]
        .filter(([other]) => other.first <= part.last && part.first <= other.last)
        .map(([other, x]) => side * x + other.halfWidth + GAP + part.halfWidth);
      positions.set(part, side * Math.max(side * getTarget(part), ...limits));
    }
    return positions;
  };
  // Neighbours outside would widen a plate without bound, so it is kept as narrow as its order allows.
  const [fromLeft, fromRight] = [1, -1].map((side) => packParts(side, (part) => side * part.halfWidth));
  const width = Math.max(...order.map((part) => fromLeft.get(part) + part.halfWidth));
  const start = order.reduce((sum, part) => sum + part.targetX, 0) / order.length - width / 2;
  const clampTarget = (part) =>
    Math.min(Math.max(part.targetX, start + fromLeft.get(part)), start + width + fromRight.get(part));
  const [right, left] = [1, -1].map((side) => packParts(side, clampTarget));
  for (const part of order) shiftBlock(part, (right.get(part) + left.get(part)) / 2 - part.x);
  const low = Math.min(...order.map((part) => part.x - part.halfWidth));
  const high = Math.max(...order.map((part) => part.x + part.halfWidth));
  plate.x = (low + high) / 2;
  plate.halfWidth = Math.max((high - low) / 2 + PLATE_MARGIN, 6 + 3.2 * plate.caption.length);
}

// Assigns each layer its y coordinate, with space for the borders of the plates that start or end there.
function stackLayers(root) {
  const getNestingDepth = (block, end) =>
    block.parts
      ? 1 + Math.max(...block.parts.filter((part) => part[end] === block[end]).map((p) => getNestingDepth(p, end)))
      : 0;
  const plates = listPlates(root);
  const getMaxDepth = (layer, end) =>
    Math.max(0, ...plates.filter((p) => p[end] === layer).map((p) => getNestingDepth(p, end)));
  const layerYs = [];
  let y = 0;
  for (let layer = 0; layer <= root.last; ++layer) {
    layerYs.push((y += getMaxDepth(layer, 'first') * PLATE_MARGIN + NODE_HALF_HEIGHT));
    y += NODE_HALF_HEIGHT + getMaxDepth(layer, 'last') * (PLATE_MARGIN + CAPTION_HEIGHT) + 26;
  }
  for (const node of root.members) node.y = layerYs[node.layer];
  for (const plate of plates) {
    plate.top = layerYs[plate.first] - NODE_HALF_HEIGHT - getNestingDepth(plate, 'first') * PLATE_MARGIN;
    plate.bottom =
      layerYs[plate.last] + NODE_HALF_HEIGHT + getNestingDepth(plate, 'last') * (PLATE_MARGIN + CAPTION_HEIGHT);
  }
}

const getHalfHeight = (node) => (node.role === 'given' ? 10 : NODE_HALF_HEIGHT);
const getScaledDistance = (node, { x, y }) =>
  Math.hypot((x - node.x) / node.halfWidth, (y - node.y) / getHalfHeight(node));

function findBoundaryPoint(node, point) {
  const fraction = 1 / getScaledDistance(node, point);
  return { x: node.x + (point.x - node.x) * fraction, y: node.y + (point.y - node.y) * fraction };
}

function makeArrow(from, controls, to) {
  const start = findBoundaryPoint(from, controls[0]);
  const end = findBoundaryPoint(to, controls.at(-1));
  const angle = Math.atan2(end.y - controls.at(-1).y, end.x - controls.at(-1).x);
  const formatHeadPoint = (turn) => `${end.x - 8 * Math.cos(angle + turn)},${end.y - 8 * Math.sin(angle + turn)}`;
  const curve = (controls.length === 1 ? 'Q' : 'C') + [...controls, end].map(({ x, y }) => `${x},${y}`).join(' ');
  return {
    line: `M${start.x},${start.y}${curve}`,
    head: `M${end.x},${end.y}L${formatHeadPoint(0.38)}L${formatHeadPoint(-0.38)}Z`,
  };
}

// Uses the smallest bend that avoids the other nodes.
function routeEdge(from, to, nodes) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const getControlPoint = (bend) => ({
    x: (from.x + to.x) / 2 + (bend * (to.y - from.y)) / length,
    y: (from.y + to.y) / 2 - (bend * (to.x - from.x)) / length,
  });
  const evaluateBezier = (via, t, axis) => (1 - t) ** 2 * from[axis] + 2 * t * (1 - t) * via[axis] + t * t * to[axis];
  const steps = Array.from({ length: 39 }, (_, i) => (i + 1) / 40);
  const others = nodes.filter((node) => node !== from && node !== to);
  const getClearance = (via) =>
    Math.min(
      1.25,
      ...others.flatMap((node) =>
        steps.map((t) => getScaledDistance(node, { x: evaluateBezier(via, t, 'x'), y: evaluateBezier(via, t, 'y') })),
      ),
    );
  const isMutual = from.parents.includes(to);
  const bends = Array.from({ length: 25 }, (_, i) => 15 * Math.ceil(i / 2) * (-1) ** i).slice(isMutual ? 3 : 0);
  return makeArrow(
    from,
    [bends.map(getControlPoint).reduce((a, b) => (getClearance(b) > getClearance(a) ? b : a))],
    to,
  );
}

const makeSelfLoop = (node) =>
  makeArrow(
    node,
    [-24, 24].map((rise) => ({ x: node.x + node.halfWidth + 20, y: node.y + rise })),
    node,
  );

function makeGraphSpec(figure) {
  const nodes = readNodes(figure);
  assignLayers(nodes);
  const root = buildPlate(nodes, 0, '');
  for (let pass = 0; pass < 40; ++pass) arrangePlate(root);
  shiftBlock(root, root.halfWidth - root.x);
  stackLayers(root);
  const edges = nodes.flatMap((node) => [
    ...node.parents.map((parent) => routeEdge(parent, node, nodes)),
    ...(node.hasSelfLoop ? [makeSelfLoop(node)] : []),
  ]);
  const makeEllipsePath = ({ x, y, halfWidth }) =>
    `M${x - halfWidth},${y}a${halfWidth},${NODE_HALF_HEIGHT} 0 1 0 ${2 * halfWidth},0a${halfWidth},${NODE_HALF_HEIGHT} 0 1 0 ${-2 * halfWidth},0Z`;
  const makeNodePaths = (role) =>
    nodes.filter((node) => node.role === role).map((node) => ({ path: makeEllipsePath(node) }));
  const plates = listPlates(root).map(({ x, halfWidth, top, bottom, caption }) => ({
    x: x - halfWidth,
    x2: x + halfWidth,
    y: top,
    y2: bottom,
    caption,
  }));
  const captions = plates.map(({ x2, y2, caption }) => ({ x: x2 - 6, y: y2 - 6, text: caption }));
  const ink = COLOURS.ink;
  const layers = [
    [
      'rect',
      plates.map(({ x, x2, y, y2 }) => ({ x, x2, y, y2 })),
      { stroke: '#98a1ab', fill: '#f6f8fa', cornerRadius: 7 },
    ],
    ['path', edges.map(({ line }) => ({ path: line })), { stroke: '#4b535c', strokeWidth: 1.1 }],
    ['path', edges.map(({ head }) => ({ path: head })), { fill: '#4b535c' }],
    ['path', makeNodePaths('unknown'), { stroke: ink, strokeWidth: 1.3, fill: 'white' }],
    ['path', makeNodePaths('observed'), { stroke: ink, strokeWidth: 1.3, fill: '#c3d7ea' }],
    ['path', makeNodePaths('derived'), { stroke: ink, strokeWidth: 1, strokeDash: [4, 3], fill: 'white' }],
    [
      'text',
      nodes.map(({ x, y, name }) => ({ x, y, text: name })),
      { font: FONT, fontSize: 13, fill: ink, align: 'center', baseline: 'middle' },
    ],
    ...[{ stroke: '#f6f8fa', strokeWidth: 4, strokeJoin: 'round' }, { fill: '#4b535c' }].map((paint) => [
      'text',
      captions,
      { font: FONT, fontSize: 11, align: 'right', ...paint },
    ]),
  ].filter(([, rows]) => rows.length > 0);
  return {
    padding: 8,
    background: 'white',
    data: layers.map(([, rows], i) => ({ name: `layer${i}`, values: rows })),
    marks: layers.map(([type, rows, style], i) => ({
      type,
      from: { data: `layer${i}` },
      encode: {
        enter: {
          ...Object.fromEntries(Object.keys(rows[0]).map((field) => [field, { field }])),
          ...encodeConstants(style),
        },
      },
    })),
  };
}
