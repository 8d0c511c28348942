// Reads pairs of words in hexadecimal, and prints what the emulator's decoder makes of each.
#include <cstdio>
#include <string>

#include "compute/decoder/decode.h"

using namespace rocproxy::sim::compute;

int main() {
  const Target& target = *Target::named("gfx90a");
  for (unsigned first = 0, second = 0; std::scanf("%x %x", &first, &second) == 2;) {
    const Decoded d = decode(target, first, second);
    std::printf(R"({"name": "%s", "bytes": %d, "operands": [%d, %d, %d, %d, %d], "literal": %u,)",
                std::string(d.name).c_str(), d.bytes, d.destination, d.mask_destination,
                d.sources[0], d.sources[1], d.sources[2], d.literal);
    std::printf(R"("offset": %d, "clamp": %d, "glc": %d, "offen": %d, "idxen": %d, "gds": %d,)",
                d.immediate, d.clamp, d.memory.glc, d.memory.has_offset, d.memory.has_index,
                d.memory.gds);
    std::printf(R"("row_mask": %d, "bank_mask": %d, "cbsz": %d, "abid": %d, "blgp": %d})"
                "\n",
                d.dpp.rows, d.dpp.banks, d.matrix.cbsz, d.matrix.abid, d.matrix.blgp);
  }
}
