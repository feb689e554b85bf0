# cmocka suites link against the product. Programs are the small commands that bats tests launch.
UNIT_TESTS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/*_test.c))
TEST_PROGRAMS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/programs/*.c))

test-programs: $(UNIT_TESTS) $(TEST_PROGRAMS)

$(BUILD)/tests/unit/%: tests/unit/%.c $(LIBRARY) $(wildcard tests/unit/*.h)
	@mkdir -p $(@D)
	$(COMPILE) -Isrc $(LDFLAGS) -o $@ $< $(LIBRARY) $(JANSSON) $(YAML) -lcmocka -ldl

$(BUILD)/tests/programs/%: tests/programs/%.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $< -ldl
