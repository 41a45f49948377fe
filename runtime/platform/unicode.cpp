#include "runtime/platform/unicode.hpp"

#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/ucnv.h>
#include <unicode/ucnv_cb.h>
#include <unicode/unistr.h>
#include <unicode/ustring.h>

#include <cstdint>
#include <stdexcept>

namespace conjux::platform {
namespace {

bool is_utf8(std::string_view bytes) {
  UErrorCode status = U_ZERO_ERROR;
  u_strFromUTF8(nullptr, 0, nullptr, bytes.data(), static_cast<std::int32_t>(bytes.size()), &status);  // only counts
  return status != U_INVALID_CHAR_FOUND;
}

// Decodes only the invalid bytes, so that a label is the same in rows that Excel appended to a UTF-8 file.
void decode_as_windows_1252(const void* /*context*/, UConverterToUnicodeArgs* arguments, const char* bytes,
                            std::int32_t size, UConverterCallbackReason reason, UErrorCode* status) {
  if (reason > UCNV_IRREGULAR) return;  // the converter is only being reset or closed
  const icu::UnicodeString text(bytes, size, "windows-1252");
  *status = U_ZERO_ERROR;
  ucnv_cbToUWriteUChars(arguments, text.getBuffer(), text.length(), 0, status);
}

std::string convert_from_icu(const icu::UnicodeString& text) {
  std::string bytes;
  text.toUTF8String(bytes);
  return bytes;
}

std::string apply_normaliser(const icu::Normalizer2* (*get_normaliser)(UErrorCode&), std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* normaliser = get_normaliser(status);
  if (normaliser == nullptr) throw std::runtime_error(u_errorName(status));
  return convert_from_icu(
      normaliser->normalize(icu::UnicodeString::fromUTF8(text), status).findAndReplace(u'\u00A0', u' ').trim());
}

}  // namespace

std::expected<std::string, std::string> convert_to_utf8(std::string bytes) {
  const auto size = static_cast<std::int32_t>(bytes.size());
  UErrorCode status = U_ZERO_ERROR;
  std::int32_t bom_length = 0;
  const char* encoding = ucnv_detectUnicodeSignature(bytes.data(), size, &bom_length, &status);
  if (encoding == nullptr && is_utf8(bytes)) return bytes;
  const icu::LocalUConverterPointer converter(ucnv_open(encoding != nullptr ? encoding : "UTF-8", &status));
  ucnv_setToUCallBack(converter.getAlias(), decode_as_windows_1252, nullptr, nullptr, nullptr, &status);
  const icu::UnicodeString text(bytes.data() + bom_length, size - bom_length, converter.getAlias(), status);
  if (status > U_ZERO_ERROR) return std::unexpected(u_errorName(status));
  return convert_from_icu(text);
}

std::u32string decode_utf8(std::string_view text) {
  const icu::UnicodeString characters = icu::UnicodeString::fromUTF8(text);
  std::u32string code_points;
  for (std::int32_t offset = 0; offset < characters.length(); offset = characters.moveIndex32(offset, 1))
    code_points += static_cast<char32_t>(characters.char32At(offset));
  return code_points;
}

std::string encode_utf8(std::u32string_view code_points) {
  icu::UnicodeString text;
  for (const char32_t code_point : code_points) text.append(static_cast<UChar32>(code_point));
  return convert_from_icu(text);
}

std::string normalise_nfc(std::string_view text) { return apply_normaliser(icu::Normalizer2::getNFCInstance, text); }

std::string normalise_nfkc_casefold(std::string_view text) {
  return apply_normaliser(icu::Normalizer2::getNFKCCasefoldInstance, text);
}

std::string decode_escapes(std::string_view text) {
  return convert_from_icu(icu::UnicodeString::fromUTF8(text).unescape());
}

std::size_t get_character_width(char32_t code_point) {
  const auto character = static_cast<UChar32>(code_point);
  if ((U_GET_GC_MASK(character) & (U_GC_MN_MASK | U_GC_ME_MASK | U_GC_CF_MASK)) != 0) return 0;
  const std::int32_t width_class = u_getIntPropertyValue(character, UCHAR_EAST_ASIAN_WIDTH);
  return width_class == U_EA_WIDE || width_class == U_EA_FULLWIDTH ? 2 : 1;
}

}  // namespace conjux::platform
