package shop;

/** Virtual threads that work deep in their stacks, and yield. It is compiled for Java 17 too. */
public final class Virtual {
    static long sink;

    static void work() {
        for (int i = 0; i < 50_000; i++) sink = (sink ^ sink >>> 7) * 31 + i;
    }

    static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
            return;
        }
        for (int i = 0; i < 20; i++) {
            work();
            Thread.yield();
        }
    }

    public static void main(String[] arguments) throws Exception {
        java.lang.reflect.Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        for (int i = 0; i < Integer.parseInt(arguments[0]); i++) {
            Runnable task = () -> descend(200);
            Thread first = (Thread) start.invoke(null, task);
            Thread second = (Thread) start.invoke(null, task);
            first.join();
            second.join();
        }
    }
}
