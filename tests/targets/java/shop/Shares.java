package shop;

/** Times three of its methods by the thread's CPU clock, for as many milliseconds as it is told. */
public final class Shares {
    static final int[] TABLE = new int[4096];
    static long sink;

    static void arithmetic(int turns) {
        long value = sink;
        for (int i = 0; i < turns / 8; i++) value = (value ^ value >>> 5) * 29 + i;
        for (int i = 0; i < turns; i++) value = (value ^ value >>> 7) * 31 + i; // hottest: arithmetic
        sink = value;
    }

    static void lookups(int turns) {
        int at = 0;
        for (int i = 0; i < turns; i++) at = TABLE[at]; // hottest: lookups
        for (int i = 0; i < turns / 8; i++) at = TABLE[at ^ 1];
        sink += at;
    }

    static void inNative(int turns) {
        sink++;
        Bridge.grind(turns); // hottest: inNative
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < TABLE.length; i++) TABLE[i] = (i * 5 + 1) % TABLE.length;
        long[] spent = new long[3];
        while (spent[0] + spent[1] + spent[2] < Long.parseLong(arguments[0]) * 1_000_000) {
            // Each phase outlasts many time slices, so a busy machine blurs only its edges.
            // The clock is read seldom, since the kernel takes that call as a chance to preempt.
            long start = Bridge.cpuNanos();
            for (int i = 0; i < 24; i++) arithmetic(3_000_000);
            long second = Bridge.cpuNanos();
            for (int i = 0; i < 24; i++) lookups(2_000_000);
            long third = Bridge.cpuNanos();
            for (int i = 0; i < 24; i++) inNative(1_000_000);
            spent[2] += Bridge.cpuNanos() - third;
            spent[1] += third - second;
            spent[0] += second - start;
        }
        String[] names = {"arithmetic ", "lookups ", "inNative "};
        for (int i = 0; i < names.length; i++) System.out.println(names[i].concat(Long.toString(spent[i])));
    }
}
