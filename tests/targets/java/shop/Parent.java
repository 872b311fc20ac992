package shop;

/** Starts short programs, and then a JVM that runs Shares, all the while it is sampled. */
public final class Parent {
    static void run(String... command) throws Exception {
        if (new ProcessBuilder(command).inheritIO().start().waitFor() != 0) System.exit(1);
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 20; i++) run("true");
        run(System.getProperty("java.home") + "/bin/java", "-cp", System.getProperty("java.class.path"),
            "-Dbridge=" + System.getProperty("bridge"), "shop.Shares", "200");
    }
}
