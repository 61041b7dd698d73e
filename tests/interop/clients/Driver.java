import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetSocketAddress;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;
import net.spy.memcached.CASResponse;
import net.spy.memcached.CachedData;
import net.spy.memcached.ConnectionFactoryBuilder;
import net.spy.memcached.ConnectionFactoryBuilder.Protocol;
import net.spy.memcached.MemcachedClient;
import net.spy.memcached.auth.AuthDescriptor;
import net.spy.memcached.auth.PlainCallbackHandler;
import net.spy.memcached.transcoders.Transcoder;

/** Drives spymemcached. harness/client.py describes the requests. */
final class Driver {
  /** Turns the requests' hex into the stored bytes, and back. */
  private static final class Hex implements Transcoder<String> {
    @Override
    public boolean asyncDecode(CachedData data) {
      return false;
    }

    @Override
    public CachedData encode(String text) {
      return new CachedData(0, HexFormat.of().parseHex(text), getMaxSize());
    }

    @Override
    public String decode(CachedData data) {
      return HexFormat.of().formatHex(data.getData());
    }

    @Override
    public int getMaxSize() {
      return CachedData.MAX_SIZE;
    }
  }

  private static final Hex HEX = new Hex();

  private Driver() {}

  public static void main(String[] arguments) throws IOException, InterruptedException {
    MemcachedClient cache = connect();
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      try {
        System.out.println("ok\t" + perform(cache, line.split("\t", -1)));
      } catch (ExecutionException | RuntimeException error) {
        System.out.println("error\t" + error);
      }
    }
    cache.shutdown();
  }

  private static MemcachedClient connect() throws IOException {
    var factory = new ConnectionFactoryBuilder();
    factory.setProtocol(Protocol.valueOf(System.getenv("CACHE_PROTOCOL").toUpperCase()));
    String user = System.getenv("CACHE_USER");
    if (user != null) {
      var login = new PlainCallbackHandler(user, System.getenv("CACHE_PASSWORD"));
      factory.setAuthDescriptor(new AuthDescriptor(new String[] {"PLAIN"}, login));
    }
    var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(System.getenv("CACHE_PORT")));
    return new MemcachedClient(factory.build(), List.of(address));
  }

  private static Object perform(MemcachedClient cache, String[] words)
      throws ExecutionException, InterruptedException {
    String key = words[1];
    return switch (words[0]) {
      case "set" -> cache.set(key, exptime(words[3]), words[2], HEX).get();
      case "add" -> cache.add(key, exptime(words[3]), words[2], HEX).get();
      case "get" -> shown(cache.get(key, HEX));
      case "get_many" -> {
        List<String> keys = List.of(words).subList(1, words.length);
        Map<String, String> found = cache.getBulk(keys, HEX);
        yield keys.stream().map(found::get).map(Driver::shown).collect(Collectors.joining("\t"));
      }
      case "token" -> cache.gets(key, HEX).getCas();
      case "cas" -> cache.cas(key, Long.parseLong(words[3]), words[2], HEX) == CASResponse.OK;
      case "incr" -> counted(cache.incr(key, Long.parseLong(words[2])));
      case "decr" -> counted(cache.decr(key, Long.parseLong(words[2])));
      case "touch" -> cache.touch(key, exptime(words[2])).get();
      case "delete" -> cache.delete(key).get();
      default -> throw new AssertionError(words[0]);
    };
  }

  /** The library takes an int, so a date past 2038 wraps here, as it would in an application. */
  private static int exptime(String word) {
    return (int) Long.parseLong(word);
  }

  private static String shown(String value) {
    return value == null ? "-" : value;
  }

  private static Object counted(long value) {
    return value == -1 ? "-" : value;
  }
}
