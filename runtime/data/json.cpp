// JSON data: one object, whose members are values or nested arrays.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "runtime/data/nested_array.hpp"
#include "runtime/data/read_context.hpp"
#include "runtime/data/text.hpp"

namespace conjux::data {
namespace {

using Json = nlohmann::json;

// A SAX handler, so that no DOM is built.
class JsonReader {
 public:
  JsonReader(ReadContext& reading, std::string_view text) : reading_(reading), text_(text) {}

  bool null() { return add_number(kMissing); }
  bool boolean(bool value) { return add_number(value ? 1 : 0); }
  bool number_integer(Json::number_integer_t value) { return add_number(static_cast<double>(value)); }
  bool number_unsigned(Json::number_unsigned_t value) { return add_number(static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*spelling*/) { return add_number(value); }
  static bool binary(Json::binary_t& /*bytes*/) { return false; }

  bool string(std::string& text) {
    if (array_) array_->add_text(std::move(text));
    return end_value();
  }

  bool start_object(std::size_t /*size*/) {
    if (array_) array_->throw_error("is an object", "Data are numbers, text, or arrays of them.");
    ++depth_;
    return true;
  }

  bool key(std::string& name) {
    if (depth_ == 1) {
      name_ = reading_.register_name(name);
      if (name_ != nullptr) array_.emplace(reading_.get_source().name, *name_);
    }
    return true;
  }

  bool end_object() {
    --depth_;
    return true;
  }

  bool start_array(std::size_t /*size*/) {
    require_object();
    if (array_) array_->open_list();
    ++depth_;
    return true;
  }

  bool end_array() {
    if (array_) array_->close_list();
    --depth_;
    return end_value();
  }

  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& error) {
    // The library's message begins with its error code and location, and may end with a token of any length.
    std::string_view cause = error.what();
    const std::size_t dash = cause.find(" - ");
    cause.remove_prefix(dash != std::string_view::npos ? dash + 3 : cause.find(' ') + 1);
    cause = cause.substr(0, std::min(cause.find("; last read"), cause.find(" parsing '")));
    reading_.throw_error(
        text_.substr(std::clamp<std::size_t>(position, 1, text_.size()) - 1, 1),
        "this is not valid JSON: " + std::string(cause),
        "Keys and strings use double quotes, a missing value is null, and trailing commas are invalid.");
  }

 private:
  void require_object() const {
    if (depth_ > 0) return;
    reading_.throw_error(trim_whitespace(text_).substr(0, 1), "JSON data must be one object of named values",
                         R"(Write {"x": [1, 2], "y": [3, 4]}, with an array for each variable, or use a CSV file.)");
  }

  bool add_number(double value) {
    if (array_) array_->add_number(value);
    return end_value();
  }

  bool end_value() {
    require_object();
    if (array_ && depth_ == 1) {
      reading_.store_array(*name_, std::move(*array_).build_array(reading_.is_factor(*name_)));
      array_.reset();
    }
    return true;
  }

  ReadContext& reading_;
  std::string_view text_;
  std::size_t depth_ = 0;
  const std::string* name_ = nullptr;
  std::optional<NestedArrayBuilder> array_;  // set while a requested member is parsed
};

}  // namespace

void read_json(ReadContext& context, std::string_view text) {
  JsonReader reader(context, text);
  Json::sax_parse(text, &reader, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
}

}  // namespace conjux::data
