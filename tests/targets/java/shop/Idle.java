package shop;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Leaves threads in waits of every kind, says "ready", and ends with its input. */
public final class Idle {
    static final Object HELD = new Object();
    static final CountDownLatch STARTED = new CountDownLatch(7);
    static final java.util.List<Thread> THREADS = new java.util.ArrayList<>();
    static long sink;

    interface Wait {
        void run() throws Exception;
    }

    static void start(String name, Wait wait) {
        Thread thread = new Thread(() -> {
            try {
                wait.run();
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        THREADS.add(thread);
    }

    static boolean isIdle(Thread thread) {
        return thread.getState() != Thread.State.RUNNABLE
            || thread.getStackTrace()[0].getMethodName().equals("sleepForEver");
    }

    static void park() {
        STARTED.countDown();
        while (true) LockSupport.park();
    }

    static void recurse(int depth) {
        if (depth == 0) park();
        else recurse(depth - 1);
    }

    static void inner(Runnable task) {
        task.run();
    }

    static void middle(Runnable task) {
        inner(task);
    }

    static void outer(Runnable task) {
        middle(task);
    }

    /** With -Xbatch the three are one compiled frame by the time that they wait. */
    static void warmUpAndWait(Runnable last) {
        Runnable[] tasks = {() -> sink++, () -> sink--, () -> sink += 2};
        for (int i = 0; i < 30_000; i++) outer(tasks[i % 3]);
        outer(last);
    }

    static class Base {
        int value() {
            return 1;
        }
    }

    static final class Late extends Base {
        @Override
        int value() {
            return 2;
        }
    }

    /** Its compiled code assumes that Base has no subclass. */
    static void assuming(Base base, Runnable task) {
        task.run();
        sink += base.value();
    }

    static void waitDeoptimised() {
        Runnable[] tasks = {() -> sink++, () -> sink--, () -> sink += 2};
        for (int i = 0; i < 30_000; i++) assuming(new Base(), tasks[i % 3]);
        assuming(new Base(), Idle::park);
    }

    static void größe𝛑() throws InterruptedException {
        Object signal = new Object();
        synchronized (signal) {
            STARTED.countDown();
            signal.wait();
        }
    }

    public static void main(String[] arguments) throws Exception {
        synchronized (HELD) {
            start("a thread with a name that the kernel would cut", () -> recurse(900));
            start("wärter-待機-𝛑", () -> größe𝛑());
            start("inlined", () -> warmUpAndWait(Idle::park));
            start("deoptimised", Idle::waitDeoptimised);
            start("called back", () -> Bridge.callBack(() -> Bridge.callBack(Idle::park)));
            start("asleep in C", () -> {
                Bridge.cpuNanos();
                STARTED.countDown();
                Bridge.sleepForEver();
            });
            start("blocked", () -> {
                STARTED.countDown();
                synchronized (HELD) {
                    sink++;
                }
            });
            STARTED.await();
            for (Thread thread : THREADS) {
                while (!isIdle(thread)) Thread.sleep(1);
            }
            if (arguments.length > 0) Bridge.pretendVersion(Integer.parseInt(arguments[0]));
            Class.forName("shop.Idle$Late");
            System.out.println("ready");
            System.in.read();
        }
    }
}
