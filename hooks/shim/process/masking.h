// Keeps secrets out of the spool, which stays on disk if the launcher is killed.
//
// This only finds where the first secret of an argument starts, and the rest of that argument is
// left out. rocproxy/trace/masking.py explains the words, and a test holds the two to the same.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string_view>

namespace rocproxy::masking {

inline constexpr std::string_view kMask = "***";
inline constexpr size_t kNowhere = std::string_view::npos;
inline constexpr size_t kShortestToken = 16;
inline constexpr size_t kLongestName = 128;

inline constexpr std::string_view kSecretAnywhere =
    "password passwd passphrase secret credential authorization apikey accesskey authkey "
    "privatekey licensekey apitoken accesstoken authtoken hftoken hubtoken";
inline constexpr std::string_view kSecretLast =
    "pass pwd pw auth pat jwt cookie creds sig signature";
inline constexpr std::string_view kOrdinaryBefore =
    "max min num n per new next first last start end stop bos eos eod eot pad unk sep cls mask "
    "special placeholder image text input output prompt response label answer json sort metric "
    "cache forward backward single multi two mon don tur turn hot hoc joc whis";
inline constexpr std::string_view kOrdinaryLast =
    "file path dir env name stdin type length size py sh txt json yaml toml";
inline constexpr std::string_view kNeutral = "value prod production dev staging test ci";
inline constexpr std::string_view kNoSecrets = "true false none null";
inline constexpr std::string_view kTokenPrefixes =
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xoxb- xoxp- xapp- sk-proj- sk-ant- sk_live_ "
    "sk_test_ AKIA AIza ya29. nvapi- pypi-AgE wandb_v1_ dckr_pat_";
inline constexpr std::string_view kCommonPrefixes = "hf_ sk- ASIA gsk_ npm_ r8_ xai-";

// The shim has no C++ library, which `substr` would need in order to throw.
constexpr std::string_view from(std::string_view text, size_t start) {
  text.remove_prefix(std::min(start, text.size()));
  return text;
}

constexpr std::string_view before(std::string_view text, size_t end) {
  return {text.data(), std::min(end, text.size())};
}

// These ignore the program's locale.
constexpr bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr char to_lower(char c) { return is_upper(c) ? static_cast<char>(c - 'A' + 'a') : c; }
constexpr bool is_in_name(char c) {
  return is_upper(c) || is_lower(c) || is_digit(c) || c == '_' || c == '.' || c == '-';
}

// Whether `matches` holds for a word of `list`.
template <typename Predicate>
bool any_word(std::string_view list, Predicate matches) {
  while (!list.empty()) {
    const std::string_view word = before(list, list.find(' '));
    if (matches(word)) return true;
    list = from(list, word.size() + 1);
  }
  return false;
}

// Ignores the case of `text`.
inline bool is_among(std::string_view text, std::string_view list) {
  return any_word(list, [&](auto word) { return std::ranges::equal(text, word, {}, to_lower); });
}

inline std::string_view leading_name(std::string_view text) {
  return {text.begin(), std::ranges::find_if_not(text, is_in_name)};
}

inline bool is_secret_name(std::string_view name) {
  name = from(name, name.size() - std::min(name.size(), kLongestName));
  char letters[kLongestName];  // those of all words so far, in lower case
  size_t length = 0;
  std::string_view previous;
  std::string_view last;
  bool has_secret_word = false;
  for (size_t at = 0; at < name.size();) {
    const size_t start = length;
    while (at < name.size() && is_upper(name[at])) letters[length++] = to_lower(name[at++]);
    while (at < name.size() && is_lower(name[at])) letters[length++] = name[at++];
    const std::string_view word(letters + start, length - start);
    if (word.empty()) ++at;
    if (word.empty() || is_among(word, kNeutral)) {
      length = start;
      continue;
    }
    if (start == 0 && word == "no") return false;
    previous = last;
    last = word;
    const std::string_view singular(letters, word.ends_with('s') ? length - 1 : length);
    has_secret_word |= any_word(kSecretAnywhere, [&](auto one) { return singular.ends_with(one); });
  }
  if (is_among(last, kOrdinaryLast)) return false;
  if (has_secret_word) return true;
  for (const std::string_view ending : {"key", "token"}) {
    if (!last.ends_with(ending)) continue;
    const std::string_view start = before(last, last.size() - ending.size());
    return !is_among(start.empty() ? previous : start, kOrdinaryBefore);
  }
  return is_among(last, kSecretLast) && !is_among(previous, kOrdinaryBefore);
}

inline bool is_token(std::string_view word) {
  if (word.size() < kShortestToken) return false;
  const auto is_prefix = [&](std::string_view prefix) { return word.starts_with(prefix); };
  if (any_word(kTokenPrefixes, is_prefix)) return true;
  if (is_prefix("eyJ")) return std::ranges::count(word, '.') >= 2;
  if (!any_word(kCommonPrefixes, is_prefix)) return false;
  size_t unbroken = 0;
  return std::ranges::any_of(word, [&](char c) {
    unbroken = c == '_' || c == '.' || c == '-' ? 0 : unbroken + 1;
    return unbroken == kShortestToken;
  });
}

// Whether a URL has a user or a password, given what follows its "://".
inline bool has_user(std::string_view rest) {
  const std::string_view host = before(rest, rest.find_first_of("/\" "));
  if (host.find('@') != kNowhere) return true;
  // A password may have a slash in it.
  const std::string_view port = from(host, host.find(':'));
  const std::string_view near = before(rest, 4 * kLongestName);
  return !std::ranges::all_of(from(port, 1), is_digit) && near.find('@') != kNowhere;
}

// Returns where in `rest` the secret starts that `name`, just before it, stands for.
inline size_t find_value(std::string_view name, std::string_view rest) {
  if (rest.empty() || (name != "Bearer" && !is_secret_name(name))) return kNowhere;
  size_t start = rest.find_first_not_of("\\\"'] \t\n");
  if (start == kNowhere) return kNowhere;
  const bool is_option = name == "Bearer" || name.starts_with('-') || name.find('_') != kNowhere;
  if (rest[start] == '=' || rest[start] == ':') {
    start = rest.find_first_not_of(' ', start + 1);
  } else if (!is_option || start == 0) {
    return kNowhere;
  }
  return is_among(from(rest, start), kNoSecrets) ? kNowhere : start;
}

// Returns where the password starts in the user:password that `text` starts with.
inline size_t find_password(std::string_view text) {
  const std::string_view login = before(text, before(text, 4 * kLongestName).find(' '));
  const size_t colon = login.find(':');
  if (colon == kNowhere) return kNowhere;
  return std::ranges::all_of(from(login, colon + 1), is_digit) ? kNowhere : colon + 1;
}

inline bool is_user_option(std::string_view name) { return name == "-u" || name == "--user"; }

// Returns where the first secret in an argument starts.
inline size_t find_secret(std::string_view argument) {
  constexpr std::string_view kPrivateKey = "PRIVATE KEY-----";
  for (size_t at = 0; at < argument.size();) {
    const std::string_view rest = from(argument, at);
    const std::string_view name = leading_name(rest);
    if (is_token(name)) return at;
    if (rest.starts_with("://") && has_user(from(rest, 3))) return at + 3;
    if (rest.starts_with(kPrivateKey)) return at + kPrivateKey.size();
    if (is_user_option(name)) {
      const size_t password = find_password(from(rest, name.size() + 1));
      if (password != kNowhere) return at + name.size() + 1 + password;
    }
    const size_t value = name.empty() ? kNowhere : find_value(name, from(rest, name.size()));
    if (value != kNowhere) return at + name.size() + value;
    at += std::max<size_t>(name.size(), 1);
  }
  return kNowhere;
}

// Whether `argument` is a secret, by the two arguments before it.
inline bool is_announced(std::string_view earlier, std::string_view name,
                         std::string_view argument) {
  const bool is_long_option =
      argument.starts_with("--") && std::ranges::none_of(leading_name(argument), is_upper);
  const bool is_short_option = argument.starts_with('-') && argument.size() == 2;
  if (argument.empty() || is_long_option || is_short_option) return false;
  if (is_among(argument, kNoSecrets) || is_among(argument, "bearer")) return false;
  if (name.ends_with(':')) name.remove_suffix(1);
  const bool is_program = earlier.data() == nullptr;  // not an argument that is just empty
  if (is_program || leading_name(name) != name) return false;
  if (is_among(name, "bearer")) return true;
  const bool is_value = earlier.starts_with('-') && earlier.find('=') == kNowhere;
  if (!name.starts_with('-') && (is_value || name.ends_with(".key"))) return false;
  return is_secret_name(name);
}

// Copies arguments, each ended by NUL, into `out` without their secrets, as far as they fit.
inline std::string_view mask_arguments(std::string_view arguments, std::span<char> out) {
  std::string_view earlier;
  std::string_view previous;
  size_t length = 0;
  for (size_t end = arguments.find('\0'); end != kNowhere; end = arguments.find('\0')) {
    const std::string_view argument = before(arguments, end);
    arguments.remove_prefix(end + 1);
    size_t secret = is_announced(earlier, previous, argument) ? 0 : find_secret(argument);
    if (is_user_option(previous)) secret = std::min(secret, find_password(argument));
    const std::string_view kept = before(argument, secret);
    const std::string_view mask = secret == kNowhere ? std::string_view() : kMask;
    if (length + kept.size() + mask.size() >= out.size()) break;
    char* const start = out.data() + length;
    *std::ranges::copy(mask, std::ranges::copy(kept, start).out).out = '\0';
    earlier = previous;
    previous = {start, kept.size() + mask.size()};
    length += previous.size() + 1;
  }
  return {out.data(), length};
}

// Whether a variable's value is one that a switch could have: a number or a truth value.
inline bool is_switch_value(std::string_view value) {
  if (value.starts_with("0x") || value.starts_with("0X")) {
    return value.size() <= 18 && value.find_first_not_of("0123456789abcdefABCDEF", 2) == kNowhere;
  }
  if (value.starts_with('-')) value.remove_prefix(1);
  return is_among(value, "true false") ||
         (value.size() <= 20 && std::ranges::all_of(value, is_digit));
}

}  // namespace rocproxy::masking
