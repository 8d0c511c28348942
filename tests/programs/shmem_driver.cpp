// Plays scenes of shmem_scenes.hip on the rocSHMEM stand-in: shmem_driver SCENE[=NUMBER]...
#include "../../examples/shmem_standin/standin.h"

void play(const char* scene);

int main(int count, char** arguments) {
  rocshmem::rocshmem_init();
  for (int index = 1; index < count; ++index) play(arguments[index]);
  rocshmem::rocshmem_finalize();
}
