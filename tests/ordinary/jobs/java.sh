#!/bin/sh
# javac, jar and java, with cryptography, trust roots, zones, names, threads and 60 MB that stay live.
set -eu

cat >Main.java <<'END'
import java.net.*;
import java.nio.file.*;
import java.security.*;
import java.time.*;
import java.util.*;
import javax.net.ssl.*;

public class Main {
    public static void main(String[] args) throws Exception {
        System.out.println(HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest()));
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init((KeyStore) null);
        System.out.println(((X509TrustManager) trust.getTrustManagers()[0]).getAcceptedIssuers().length);
        System.out.println(ZoneId.systemDefault() + " " + Instant.EPOCH.atZone(ZoneId.of("Asia/Kolkata")));
        System.out.println(Files.probeContentType(Path.of("a.ods")) + " " + System.getProperty("user.name"));
        try (ServerSocket server = new ServerSocket(0); Socket client = new Socket("localhost", server.getLocalPort())) {
            client.getOutputStream().write(42);
            System.out.println(server.accept().getInputStream().read());
        }
        System.out.println(new ProcessBuilder("sh", "-c", "kill $$").start().waitFor());

        byte[][] live = new byte[600][];
        for (int i = 0; i < 15000; i++)
            live[i % live.length] = new byte[100_000];
        System.out.println(Arrays.stream(live).parallel().mapToLong(block -> block.length).sum());
    }
}
END
javac Main.java
jar --create --file main.jar --main-class Main Main.class
java -jar main.jar
