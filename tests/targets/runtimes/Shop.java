public class Shop {
    static long sink;

    static void compute() {
        for (long i = 0; i < 1_000_000; i++)
            sink += i * i % 7; // the hot line
    }

    public static void main(String[] arguments) {
        for (int round = 0; round < 400; round++)
            compute();
    }
}
