// Nanoseconds for an element to pass through the stand-in's transport: shmem REST_MICROSECONDS.
// One thread does the work of both proxy threads, and MPI does nothing, so that no waiting counts.
#include <chrono>

#include "../../tests/programs/shmem_library.cpp"

static int nothing() { return MPI_SUCCESS; }

int main(int, char** arguments) {
  constexpr int kBurst = 2048;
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
  while (std::getchar() != EOF) {
    usleep(std::atoi(arguments[1]));
    const auto start = std::chrono::steady_clock::now();
    for (int count = 0; count < kBurst; ++count) {
      transport->insertRequest(&element, count % standin::kRings);
      transport->submit_next();
      transport->progress();
    }
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    std::printf("%f\n", took.count() / kBurst);
    std::fflush(stdout);
  }
}
