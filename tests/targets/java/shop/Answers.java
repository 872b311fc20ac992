package shop;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.TreeMap;
import java.util.stream.IntStream;

/** For the benchmarks: writes its id to a file, and answers each line after some work in deep, compiled library code. */
public final class Answers {
    static int work() {
        TreeMap<String, Integer> counts = new TreeMap<>();
        IntStream.range(0, 30_000).mapToObj(i -> Integer.toHexString(i * 7919 % 4093))
            .filter(word -> !word.isEmpty()).forEach(word -> counts.merge(word, 1, Integer::sum));
        return counts.size();
    }

    public static void main(String[] arguments) throws Exception {
        Files.writeString(Path.of(arguments[0]), Long.toString(ProcessHandle.current().pid()));
        for (int i = 0; i < 60; i++) work();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        while (input.readLine() != null) System.out.println(work());
    }
}
