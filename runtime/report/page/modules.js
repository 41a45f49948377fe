// Links Vega's modules, each of which registers itself by calling the AMD function `define`.
/* exported linkModule */
const modules = new Map();

function define(dependencies, factory) {
  modules.set(define.next, { dependencies, factory });
}
define.amd = true;

function linkModule(name) {
  const module = modules.get(name.replace('selections', 'selection')); // as Debian names the file
  if (!module.exports) {
    module.exports = {};
    module.factory(
      ...module.dependencies.map((dependency) => (dependency === 'exports' ? module.exports : linkModule(dependency))),
    );
  }
  return module.exports;
}
