#include "qualify/shell.h"

#include <cctype>
#include <utility>

#include "core/os/file.h"
#include "core/os/process.h"

namespace assay::qualify {
namespace {

namespace fs = std::filesystem;

constexpr auto kNowhere = std::string_view::npos;

bool is_one_of(char letter, std::string_view letters) { return letters.find(letter) != kNowhere; }

// Follows the quoting of a command, a letter at a time.
class Quoting {
 public:
  enum class Letter { bare, quoted, syntax };

  Letter take(char letter) {
    if (std::exchange(escaped_, false)) return Letter::quoted;
    if (letter == '\\' && quote_ != '\'') {
      escaped_ = true;
    } else if (quote_ == 0 ? is_one_of(letter, "'\"") : letter == quote_) {
      quote_ = quote_ == 0 ? letter : '\0';
    } else {
      return quote_ == 0 ? Letter::bare : Letter::quoted;
    }
    return Letter::syntax;
  }

  // `text`, written so that the shell reads it to the letter at this place.
  [[nodiscard]] std::string protect(std::string_view text) const {
    std::string safe;
    for (const char letter : text) {
      const bool plain =
          std::isalnum(static_cast<unsigned char>(letter)) != 0 || is_one_of(letter, "/_.-");
      if (quote_ == '\'') {
        safe += letter == '\'' ? R"('\'')" : std::string(1, letter);
      } else if (quote_ == '"' ? is_one_of(letter, "$`\"\\") : !plain) {
        safe += letter == '\n' ? "'\n'" : std::string{'\\', letter};
      } else {
        safe += letter;
      }
    }
    return safe;
  }

 private:
  char quote_ = 0;
  bool escaped_ = false;
};

bool stands_at(std::string_view command, std::size_t i, std::string_view placeholder) {
  return command.substr(i).starts_with(placeholder) && (i == 0 || command[i - 1] != '$');
}

struct Word {
  std::string text;
  char after;  // the operator before it, or a space
};

std::vector<Word> split(std::string_view command) {
  std::vector<Word> words{{"", ';'}};
  Quoting quoting;
  for (const char letter : command) {
    const Quoting::Letter kind = quoting.take(letter);
    if (kind == Quoting::Letter::bare && is_one_of(letter, " \t\n;&|()<>`")) {
      if (!words.back().text.empty()) words.push_back({"", ' '});
      if (!is_one_of(letter, " \t")) words.back().after = letter;
    } else if (kind != Quoting::Letter::syntax) {
      words.back().text += letter;
    }
  }
  return words;
}

fs::path find_program(const std::string& name, const fs::path& folder) {
  for (const fs::path& entry : os::program_folders()) {
    fs::path path = folder / entry / name;
    if (os::is_stored_file(path) && os::may_execute(path)) return path;
  }
  return {};
}

}  // namespace

bool uses(std::string_view command, std::string_view placeholder) {
  for (std::size_t i = 0; i < command.size(); ++i) {
    if (stands_at(command, i, placeholder)) return true;
  }
  return false;
}

std::string fill_in(std::string_view command, Index size, const fs::path& out) {
  constexpr std::string_view kSize = "{size}";
  constexpr std::string_view kOut = "{out}";
  std::string filled;
  Quoting quoting;
  for (std::size_t i = 0; i < command.size();) {
    if (stands_at(command, i, kSize)) {
      filled += std::to_string(size);
      i += kSize.size();
    } else if (stands_at(command, i, kOut)) {
      filled += quoting.protect(out.string());
      i += kOut.size();
    } else {
      quoting.take(command[i]);
      filled += command[i++];
    }
  }
  return filled;
}

std::vector<fs::path> named_files(std::string_view command, const fs::path& folder) {
  std::vector<fs::path> files;
  bool names_program = false;
  for (const auto& [text, after] : split(command)) {
    if (text.empty() || after == '>') continue;
    names_program |= !is_one_of(after, " <");
    const std::size_t equals = text.find('=');
    if (names_program && text.find_first_of("/=") == kNowhere) {
      files.push_back(find_program(text, folder));
    } else {
      files.push_back(folder / text);
      if (equals != kNowhere) files.push_back(folder / text.substr(equals + 1));
    }
    names_program &= equals != kNowhere;  // the program follows any assignments
  }
  std::erase_if(files, [](const fs::path& path) { return !os::is_stored_file(path); });
  for (fs::path& path : files) path = fs::canonical(path.parent_path()) / path.filename();
  return files;
}

}  // namespace assay::qualify
