import java.lang.foreign.*;
import java.lang.invoke.*;

/** Sorts with the C library's qsort, which calls back into Java. It needs Java 22 or later. */
public final class Foreign {
    static int compare(MemorySegment first, MemorySegment second) {
        return Integer.compare(first.get(ValueLayout.JAVA_INT, 0), second.get(ValueLayout.JAVA_INT, 0));
    }

    public static void main(String[] arguments) throws Throwable {
        Linker linker = Linker.nativeLinker();
        AddressLayout item = ValueLayout.ADDRESS.withTargetLayout(ValueLayout.JAVA_INT);
        FunctionDescriptor comparison = FunctionDescriptor.of(ValueLayout.JAVA_INT, item, item);
        MemorySegment upcall = linker.upcallStub(
            MethodHandles.lookup().findStatic(Foreign.class, "compare", comparison.toMethodType()),
            comparison, Arena.global());
        MethodHandle qsort = linker.downcallHandle(linker.defaultLookup().find("qsort").orElseThrow(),
            FunctionDescriptor.ofVoid(ValueLayout.ADDRESS, ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG,
                ValueLayout.ADDRESS));
        int[] numbers = new java.util.Random(1).ints(400_000).toArray();
        qsort.invokeExact(Arena.global().allocateFrom(ValueLayout.JAVA_INT, numbers), (long) numbers.length, 4L, upcall);
    }
}
