#include "io/file_kind.h"

#include <algorithm>
#include <array>

namespace oarlock {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view start;
  std::string_view kind;
};

constexpr std::array kSignatures = {
    Signature{"version https://git-lfs",
              "a Git LFS pointer; fetch the real file with `git lfs pull`"},
    Signature{"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46",
              "a checkpoint of an old PyTorch; export it as safetensors"},
    Signature{"\x93NUMPY", "a NumPy array; read it with numpy.load"},
    Signature{"\x89HDF", "an HDF5 file"},
    Signature{"GGUF", "a GGUF model"},
    Signature{"\x1f\x8b\x08", "compressed with gzip; unpack it first"},
    Signature{"\x80\x02", "a pickle that is cut short, damaged, or not only data"},
    Signature{"\x80\x03", "a pickle that is cut short, damaged, or not only data"},
    Signature{"\x80\x04", "a pickle that is cut short, damaged, or not only data"},
    Signature{"\x80\x05", "a pickle that is cut short, damaged, or not only data"},
};

std::string_view kind_of_text(std::string_view head) {
  if (head.starts_with("\xef\xbb\xbf")) head.remove_prefix(3);
  head.remove_prefix(std::min(head.find_first_not_of(" \t\r\n"), head.size()));
  if (head.starts_with('<')) return "an HTML or XML page, as a failed download leaves";
  if (head.starts_with('{') || head.starts_with('[')) return "JSON text";
  return "text";
}

}  // namespace

std::string_view guess_file_kind(std::string_view head) {
  if (head.empty()) return "empty";
  // Its first bytes are a length, which may look like any signature.
  if (head.size() > 8 && head.substr(4, 5) == "\0\0\0\0{"sv) return "a safetensors file";
  if (head.starts_with("PK\x03\x04")) {
    if (head.find("data.pkl") != head.npos) return "a PyTorch checkpoint; export it as safetensors";
    return head.find(".npy") != head.npos ? "a NumPy archive; read it with numpy.load"
                                          : "a zip archive";
  }
  for (const auto& [start, kind] : kSignatures) {
    if (head.starts_with(start)) return kind;
  }
  if (head.find_first_not_of('\0') == head.npos)
    return "filled with zeros, as a crash may leave it";
  const auto is_text = [](unsigned char c) {
    return c >= ' ' || c == '\n' || c == '\r' || c == '\t';
  };
  return std::ranges::all_of(head, is_text) ? kind_of_text(head) : "";
}

}  // namespace oarlock
