/* HotSpot, in a build for a CPU on which profkit does not know its frames. */
#include "image/dynamic.h"
#include "runtimes/hotspot/hotspot.h"

static bool claims(struct image *image)
{
    return image_find_export(image, "gHotSpotVMStructs");
}

static void *decline(struct runtime_host *host)
{
    runtime_notice(host, "On " ARCH_NAME_IN_TEXT " Java is shown as native frames. For whole "
                         "stacks and names, run java with -XX:+PreserveFramePointer "
                         "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit.");
    return NULL;
}

const struct runtime_class hotspot_runtime = {"Java", "[java]", claims, decline};
