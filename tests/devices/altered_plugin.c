// Another plug-in's table under the type "altered", after the statements that ALTER stands for.
#include <dlfcn.h>
#include <oarlock/plugin.h>

static OarlockPlugin table;
static OarlockPlugin original;

// A device with room for three buffers of a mebibyte or more.
static void* large[3];

OarlockStatus allocate_scarcely(void* device, int64_t bytes, void** memory) {
  if (bytes < 1 << 20) return original.allocate(device, bytes, memory);
  for (int i = 0; i < 3; ++i) {
    if (large[i] != NULL) continue;
    const OarlockStatus status = original.allocate(device, bytes, memory);
    large[i] = *memory;
    return status;
  }
  return OARLOCK_OUT_OF_MEMORY;
}

void free_scarcely(void* device, void* memory) {
  for (int i = 0; i < 3; ++i) large[i] = large[i] == memory ? NULL : large[i];
  original.free(device, memory);
}

const char* const kWithoutTanh[] = {"tanh", NULL};

OarlockStatus oarlock_plugin_init(const OarlockHost* host, const OarlockPlugin** plugin) {
  OarlockStatus (*init)(const OarlockHost*, const OarlockPlugin**) =
      dlsym(dlopen(ORIGINAL, RTLD_NOW), "oarlock_plugin_init");
  init(host, plugin);
  table = original = **plugin;
  table.type = "altered";
  *plugin = &table;
  ALTER;
  return OARLOCK_OK;
}
