// A libFuzzer entry point: any model is bound, checked and briefly run, or rejected with an Error.
#include <cstdint>
#include <string>

#include "runtime/api/conjux.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  const std::string text(bytes, bytes + size);
  if (text.find("import") != std::string::npos) return 0;  // it would let the input open files
  try {
    const conjux::ParsedModel model = conjux::parse_model(text);
    const conjux::BoundModel bound_model(model, conjux::gather_data(model, {}));
    (void)bound_model.check();
    conjux::Settings settings;
    settings.approach = size % 2 == 0 ? conjux::Approach::Auto : conjux::Approach::Gibbs;
    settings.chains = settings.threads = 1;
    settings.draws = settings.warmup = 4;
    (void)bound_model.run(settings);
  } catch (const conjux::Error&) {  // rejecting the input is valid behaviour
  }
  return 0;
}
