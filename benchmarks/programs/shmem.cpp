// Nanoseconds that one of the stand-in's two proxy threads spends on an element:
// shmem pickup|submit REST_MICROSECONDS. One thread does the work of both in turn, and MPI does
// nothing, so that no waiting counts.
#include <chrono>
#include <string_view>

#include "../../tests/programs/shmem_library.cpp"

static int nothing() { return MPI_SUCCESS; }

int main(int, char** arguments) {
  constexpr int kBurst = 2048;
  constexpr int kTurn = 64;  // the most that rocSHMEM takes from a ring at once
#define STANDIN_IDLE(name) standin::mpi_table.name = (decltype(&MPI_##name))(void*)nothing;
  STANDIN_MPI_FUNCTIONS(STANDIN_IDLE)
  rocshmem::Queue rings;
  rocshmem::MPITransport real(&rings, nullptr);
  rocshmem::MPITransport* volatile transport = &real;  // so that its calls stay virtual
  transport->my_pe = 0;
  transport->num_pes = 1;
  transport->initTransport(standin::kRings, nullptr);
  transport->finalizeTransport();

  standin::Element element{};
  element.type = standin::number_of(standin::Kind::fence);
  element.status = rings.status(0, 0);
  const bool times_pickup = arguments[1] == std::string_view("pickup");
  while (std::getchar() != EOF) {
    usleep(std::atoi(arguments[2]));
    std::chrono::duration<double, std::nano> took{};
    for (int done = 0; done < kBurst; done += kTurn) {
      const auto start = std::chrono::steady_clock::now();
      for (int count = 0; count < kTurn; ++count) {
        transport->insertRequest(&element, count % standin::kRings);
      }
      const auto picked_up = std::chrono::steady_clock::now();
      for (int count = 0; count < kTurn; ++count) {
        transport->submit_next();
        transport->progress();
      }
      took += times_pickup ? picked_up - start : std::chrono::steady_clock::now() - picked_up;
    }
    std::printf("%f\n", took.count() / kBurst);
    std::fflush(stdout);
  }
}
