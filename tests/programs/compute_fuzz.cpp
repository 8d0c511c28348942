// Gives the emulator garbage, and counts how each launch ends. It must never crash or touch memory
// that is not the GPU's: every region lies between pages that cannot be accessed.
// Arguments: the emulator's library, a code object to mutate, the first seed, and how many seeds.
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <map>
#include <random>
#include <span>

#include "compute/emulator.h"

using namespace rocproxy::sim::compute;

namespace {

constexpr uint64_t kPage = 4096;
constexpr uint64_t kCode = 0x7000'0000'0000;
constexpr uint64_t kCodeBytes = 1 << 20;
constexpr uint64_t kData = 0x7100'0000'0000;
constexpr uint64_t kDataBytes = 8 * kPage;
constexpr uint64_t kConstants = kData + 2 * kDataBytes;
constexpr uint64_t kEntry = 256;  // of generated code, after its descriptor
constexpr uint32_t kEndProgram = 0xbf810000;
constexpr uint32_t kNop = 0xbf800000;

const std::map<Fault::Kind, std::string> kFaults = {
    {Fault::Kind::kRead, "read"},       {Fault::Kind::kWrite, "write"},
    {Fault::Kind::kFetch, "fetch"},     {Fault::Kind::kMisaligned, "misaligned"},
    {Fault::Kind::kScratch, "scratch"}, {Fault::Kind::kInstruction, "instruction"},
    {Fault::Kind::kTrap, "trap"},       {Fault::Kind::kLaunch, "launch"}};

std::mt19937_64 rng;
uint64_t below(uint64_t limit) { return rng() % limit; }
template <typename T>
T one_of(std::initializer_list<T> choices) {
  return choices.begin()[below(choices.size())];
}

// An address inside, at the edge of or far from what is mapped; a small number; or anything.
uint64_t awkward_value() {
  const uint64_t near = below(64) - 32;
  return one_of<uint64_t>(
      {kData + below(kDataBytes), kData + 8 * below(512), kData + 8 * below(512), kData + near,
       kData + kDataBytes + near, kConstants + near, kConstants + kPage + near, kCode + below(1024),
       near, below(300), kLdsAperture + below(70000), kScratchAperture + below(600), rng()});
}

class Memory final : public Environment {
 public:
  Memory() {
    add(kCode, kCodeBytes, true);
    add(kData, kDataBytes, true);
    add(kData + kDataBytes, kDataBytes, true);  // adjacent on the GPU, and not on the host
    add(kConstants, kPage, false);
  }

  Region region_at(uint64_t address) const override {
    for (const Region& region : regions_) {
      if (address - region.address < region.size) return region;
    }
    return {};
  }
  uint64_t layout_version() const override { return 1; }
  uint64_t clock() const override { return 0; }
  void interrupt(uint32_t) override {}

  template <typename T>
  std::span<T> view(uint64_t address, size_t count) const {
    const Region region = region_at(address);
    return {reinterpret_cast<T*>(region.host + (address - region.address)), count};
  }

 private:
  void add(uint64_t address, uint64_t size, bool writable) {
    constexpr uint64_t kGuard = 16 * kPage;
    void* start = mmap(nullptr, size + 2 * kGuard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    std::byte* host = static_cast<std::byte*>(start) + kGuard;
    if (mprotect(host, size, PROT_READ | (writable ? PROT_WRITE : 0)) != 0) std::abort();
    regions_.push_back({address, size, host, writable});
  }

  std::vector<Region> regions_;
};

// A code object as it lies in memory, and where its kernels' descriptors are.
struct Image {
  std::vector<char> bytes;
  std::vector<uint64_t> kernels;

  explicit Image(const char* path) {
    std::ifstream stream(path, std::ios::binary);
    const std::vector<char> file(std::istreambuf_iterator<char>(stream), {});
    const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(file.data());
    const auto* sections = reinterpret_cast<const Elf64_Shdr*>(&file[header.e_shoff]);
    for (const Elf64_Shdr& section : std::span(sections, header.e_shnum)) {
      if (section.sh_type != SHT_PROGBITS || section.sh_addr == 0) continue;
      bytes.resize(std::max(bytes.size(), section.sh_addr + section.sh_size));
      std::memcpy(&bytes[section.sh_addr], &file[section.sh_offset], section.sh_size);
    }
    for (const Elf64_Shdr& section : std::span(sections, header.e_shnum)) {
      if (section.sh_type != SHT_DYNSYM) continue;
      const auto* symbols = reinterpret_cast<const Elf64_Sym*>(&file[section.sh_offset]);
      for (const Elf64_Sym& symbol : std::span(symbols, section.sh_size / sizeof *symbols)) {
        const char* name = &file[sections[section.sh_link].sh_offset + symbol.st_name];
        if (std::string_view(name).ends_with(".kd")) kernels.push_back(symbol.st_value);
      }
    }
    if (kernels.empty() || bytes.size() > kCodeBytes) std::abort();
  }
};

class Fuzzer {
 public:
  Fuzzer(MakeEmulator* make, const char* code_object)
      : emulator_(make("gfx90a", &memory_)), image_(code_object) {}

  void play(uint64_t seed) {
    rng.seed(seed);
    for (uint64_t& word : memory_.view<uint64_t>(kData, 128)) word = awkward_value();
    launch_ = {.kernel_object = kCode,
               .arguments = kData,
               .grid = {uint32_t(1 + below(400)), 1, 1},
               .workgroup = {one_of({1U, 64U, 100U, 192U}), 1, 1},
               .lds_bytes = one_of({0U, 100U, 4096U, 65536U}),
               .scratch_bytes = one_of({0U, 6U, 1024U}),
               .compute_units = one_of({1U, 8U}),
               .packet_address = kData + 512,
               .queue_address = kData + 640};
    switch (seed % 8) {
      case 0:
        return mutate_real_code();
      case 1:
        return spoil_launch();
      default:
        return evolve_garbage();
    }
  }

  void report() const {
    for (const auto& [name, count] : counts_) std::printf("%s %lu\n", name.c_str(), count);
  }

 private:
  // Returns the address of the instruction that faulted, or 0.
  uint64_t run() {
    emulator_->forget_code();
    const auto execution = emulator_->start(launch_);
    State state = State::kWorking;
    const auto has_ended = [&] { return state == State::kFinished || state == State::kFaulted; };
    for (int slices = below(8) ? 1 : 3; slices > 0 && !has_ended(); --slices)
      state = execution->advance();
    ++counts_["launches"];
    for (const uint64_t count : execution->counters().instructions) counts_["executed"] += count;
    if (state == State::kFaulted) {
      ++counts_[kFaults.at(execution->fault().kind)];
      return execution->fault().place.pc;
    }
    if (!has_ended()) counts_["polls"] += execution->polls().size();
    ++counts_[has_ended() ? "finished" : "abandoned"];
    return 0;
  }

  // Loads the real code, with arguments that it can use, and returns one kernel's descriptor.
  std::span<uint32_t> load_real_kernel() {
    std::memcpy(memory_.view<char>(kCode, 1).data(), image_.bytes.data(), image_.bytes.size());
    for (uint64_t& argument : memory_.view<uint64_t>(kData, 2)) argument = kData + kPage;
    launch_.kernel_object = kCode + image_.kernels[below(image_.kernels.size())];
    return memory_.view<uint32_t>(launch_.kernel_object, 16);
  }

  void mutate_real_code() {
    const int64_t entry = static_cast<int32_t>(load_real_kernel()[4]);
    const auto code = memory_.view<uint32_t>(launch_.kernel_object + entry, 200);
    launch_.scratch_bytes = 1024;
    for (int step = 0; step < 6; ++step) {
      code[below(code.size())] ^= 1U << below(32);
      run();
    }
  }

  void spoil_launch() {
    const auto descriptor = load_real_kernel();
    const auto extreme = [] { return one_of({0U, 1U, 3U, 1024U, 1025U, 65535U, 1U << 31, ~0U}); };
    for (int step = 0; step < 4; ++step) {
      switch (below(8)) {
        case 0:
          launch_.grid[below(3)] = extreme();
          break;
        case 1:
          launch_.workgroup[below(3)] = extreme();
          break;
        case 2:
          (below(2) ? launch_.lds_bytes : launch_.scratch_bytes) = extreme();
          break;
        case 3:
          (below(2) ? launch_.kernel_object : launch_.arguments) = awkward_value();
          break;
        case 4:
          descriptor[below(16)] = rng();
          break;
        default:
          descriptor[11 + below(4)] ^= 1U << below(32);  // registers and modes
      }
      run();
    }
  }

  // Two words that begin like some encoding. Few bits are set, so that low registers are common.
  static void write_garbage(std::span<uint32_t> pair) {
    struct Encoding {
      uint32_t fixed, free, opcode;
    };
    const Encoding encoding = one_of<Encoding>({{0, ~0U, ~0U},
                                                {0, 0x7fffffff, 0x7e000000},
                                                {0x7c000000, 0x03ffffff, 0x0201fe00},
                                                {0x80000000, 0x3fffffff, 0x3f800000},
                                                {0xbe800000, 0x007f3fff, 0x00003f00},
                                                {0xbf000000, 0x009fffff, 0x009f0000},
                                                {0xc0000000, 0x03ffffff, 0x00020000},
                                                {0xd0000000, 0x03ffffff, 0x03ff0000},
                                                {0xd3800000, 0x007fffff, 0x007f0000},
                                                {0xd8000000, 0x03feffff, 0x01fe0000},
                                                {0xdc000000, 0x01ffffff, 0x01fcc000},
                                                {0xe0000000, 0x09ffffff, 0x01fc0000}});
    const auto sparse = [] { return below(3) ? rng() & rng() & rng() : rng(); };
    const uint32_t bits = (sparse() & ~encoding.opcode) | (rng() & encoding.opcode);
    pair[0] = encoding.fixed | (bits & encoding.free);
    pair[1] = pair[0] >> 30 == 3 ? sparse() : kNop;
    if (pair[0] >> 31 == 0 && below(3) == 0) {  // SDWA, DPP or a literal
      pair[0] = (pair[0] & ~0x1ffU) | one_of({0xf9U, 0xfaU, 0xffU});
      pair[1] = sparse();
    }
  }

  // Whatever faults is replaced, so that later launches get further.
  void evolve_garbage() {
    constexpr size_t kWords = 48;
    const auto descriptor = memory_.view<uint32_t>(kCode, 16);
    std::ranges::fill(descriptor, 0);
    descriptor[4] = kEntry;
    descriptor[11] = below(64);  // where accumulation registers start
    descriptor[12] = one_of({3U, 63U}) | below(256) << 12 | below(16) << 20;  // registers and modes
    descriptor[13] = 6 << 1 | 1 << 7;  // six user registers, then the work-group
    descriptor[14] = 1 | 1 << 3;       // scratch's descriptor, then the arguments

    std::vector<uint32_t> start = {0xc0120202, 0};  // s_load_dwordx16 s[8:23], s[4:5], 0
    for (uint32_t n = 1; n < 16; ++n) start.push_back(0x7e000208 | n << 17 | n);  // v_mov_b32
    start.push_back(0x7e000008 |
                    0x200 * below(2));  // v0 is the work-item's number, or is like them
    const uint64_t first = kCode + kEntry + 4 * start.size();
    const auto code = memory_.view<uint32_t>(first, kWords + 2);
    std::ranges::copy(start, memory_.view<uint32_t>(kCode + kEntry, start.size()).begin());
    for (size_t word = 0; word < kWords; word += 2) write_garbage(code.subspan(word));
    code[kWords] = code[kWords + 1] = kEndProgram;
    for (int step = 0; step < 40; ++step) {
      const uint64_t word = (run() - first) / 8 * 2;
      if (word >= kWords) return;
      write_garbage(code.subspan(word));
    }
  }

  Memory memory_;
  std::unique_ptr<Emulator> emulator_;
  Image image_;
  Launch launch_;
  std::map<std::string, uint64_t> counts_;
};

}  // namespace

int main(int argc, char** argv) {
  void* library = argc == 5 ? dlopen(argv[1], RTLD_NOW) : nullptr;
  if (library == nullptr) {
    std::fprintf(stderr, "%s\n", argc == 5 ? dlerror() : "four arguments are needed");
    return 2;
  }
  Fuzzer fuzzer(reinterpret_cast<MakeEmulator*>(dlsym(library, kMakeEmulator)), argv[2]);
  const uint64_t first = std::strtoull(argv[3], nullptr, 0);
  for (uint64_t seed = first; seed < first + std::strtoull(argv[4], nullptr, 0); ++seed) {
    std::fprintf(stderr, "seed %lu\r", seed);  // so that a crash can be repeated
    fuzzer.play(seed);
  }
  fuzzer.report();
}
