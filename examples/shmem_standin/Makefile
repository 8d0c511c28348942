# Builds the halo exchange on the rocSHMEM stand-in: make -C examples/shmem_standin
OUT ?= ../../build/halo
ARCH ?= gfx90a
MPICC ?= mpicc.openmpi
OBJECTS = $(patsubst %.cpp,$(OUT)/%.o,$(wildcard *.cpp))
export HIP_PLATFORM = amd

$(OUT)/halo: $(OUT)/halo.o $(OBJECTS)
	hipcc --offload-arch=$(ARCH) $^ $(shell $(MPICC) -showme:link) -pthread -o $@

$(OUT)/halo.o: halo.hip $(wildcard *.h) | $(OUT)
	hipcc -O2 -std=c++17 --offload-arch=$(ARCH) -c $< -o $@

$(OUT)/%.o: %.cpp $(wildcard *.h) | $(OUT)
	$(CXX) -O2 -std=c++20 $(shell $(MPICC) -showme:compile) -c $< -o $@

$(OUT):
	mkdir -p $@
