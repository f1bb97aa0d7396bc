#include "qualify/text_numbers.h"

#include <algorithm>
#include <cctype>

#include "core/text.h"

namespace assay::qualify {
namespace {

bool is_digit(std::string_view text, std::size_t i) {
  return i < text.size() && std::isdigit(static_cast<unsigned char>(text[i])) != 0;
}

bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.';
}

bool starts_with_number(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  if (text.starts_with('0')) return !is_digit(text, 1);
  return is_digit(text, text.starts_with('.') ? 1 : 0);
}

}  // namespace

SplitText take_numbers(std::string_view text) {
  SplitText split;
  for (char before = ' '; !text.empty();) {
    std::size_t length = 0;
    if (std::string_view rest = text; !is_in_word(before) && starts_with_number(text)) {
      if (const std::optional<double> value = take_number(rest)) {
        length = text.size() - rest.size();
        split.numbers.push_back(*value);
        if (split.words.ends_with(' ')) split.words.pop_back();
        split.words += '\0';
      }
    }
    if (length == 0 && (text[0] != ' ' || before != ' ')) split.words += text[0];
    length = std::max<std::size_t>(length, 1);
    before = text[length - 1];
    text.remove_prefix(length);
  }
  return split;
}

}  // namespace assay::qualify
