# The stand-in driver is loaded into programs such as Python, so it is never sanitized.
SIM_DIR := $(BUILD)/lib/gpuset/sim
SIM_COMPILE = $(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -fPIC -fvisibility=hidden \
	-ffunction-sections -Isim
SIM_LINK = $(SIM_COMPILE) $(LDFLAGS) -shared -o $@ $^ \
	-ldl -Wl,-soname,$(@F),-z,defs,-Bsymbolic,--gc-sections
sim_objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1:%=sim/%/*.c)))

all: $(BUILD)/bin/gpuset-sim $(SIM_DIR)/libnvidia-ml.so.1 $(SIM_DIR)/libcuda.so.1 \
	$(addprefix $(SIM_DIR)/bin/,nvidia-smi nvidia-modprobe nvidia-cuda-mps-control nvidia-cuda-mps-server)

$(call sim_objects,state nvml cuda smi mps modprobe): $(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(SIM_COMPILE) -MMD -MP -c -o $@ $<

$(call sim_objects,tool): $(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -Isim -Isrc -MMD -MP -c -o $@ $<

# Launches are timed on it, and each segment fewer is a mapping and a page fault saved.
$(SIM_DIR)/libnvidia-ml.so.1: $(call sim_objects,nvml state)
	@mkdir -p $(@D)
	$(SIM_LINK) -Wl,-z,noseparate-code,-z,norelro

# Its threads outlive a dlclose.
$(SIM_DIR)/libcuda.so.1: $(call sim_objects,cuda state)
	@mkdir -p $(@D)
	$(SIM_LINK) -Wl,-z,nodelete

$(SIM_DIR)/bin/nvidia-smi: $(call sim_objects,smi) $(SIM_DIR)/libnvidia-ml.so.1
	@mkdir -p $(@D)
	$(SIM_COMPILE) $(LDFLAGS) -o $@ $^ -Wl,-z,lazy

$(SIM_DIR)/bin/nvidia-modprobe: $(call sim_objects,modprobe)
$(SIM_DIR)/bin/nvidia-cuda-mps-control: $(filter-out %/server.o,$(call sim_objects,mps state))
$(SIM_DIR)/bin/nvidia-cuda-mps-server: $(call sim_objects,state) \
	$(addprefix $(BUILD)/obj/sim/,mps/server.o mps/log.o cuda/mask.o)
$(SIM_DIR)/bin/nvidia-cuda-mps-control $(SIM_DIR)/bin/nvidia-cuda-mps-server \
	$(SIM_DIR)/bin/nvidia-modprobe:
	@mkdir -p $(@D)
	$(SIM_COMPILE) $(LDFLAGS) -o $@ $^

$(BUILD)/bin/gpuset-sim: $(call sim_objects,tool state) $(filter $(BUILD)/obj/src/base/%,$(OBJECTS))
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) -o $@ $^ $(JANSSON) -ldl

-include $(wildcard $(BUILD)/obj/sim/*/*.d)
