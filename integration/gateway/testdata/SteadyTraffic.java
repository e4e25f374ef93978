import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;

/**
 * Sends in every way until its standard input ends, and then waits until it has consumed all that it
 * sent. Its arguments are a name server and a topic. It prints each send that fails.
 */
public class SteadyTraffic {
    interface Way {
        void send(Message message) throws Exception;
    }

    static final Set<String> sent = ConcurrentHashMap.newKeySet();
    static final Set<String> consumed = ConcurrentHashMap.newKeySet();
    static volatile boolean stopping;

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, e) -> {
            e.printStackTrace();
            Runtime.getRuntime().halt(1); // The client's threads would keep the program alive.
        });
        String nameServer = args[0], topic = args[1];
        var producer = new DefaultMQProducer(topic);
        producer.setNamesrvAddr(nameServer);
        producer.setSendMsgTimeout(20_000); // A send that is cut off still fails, and a slow machine's doesn't.
        producer.setMqClientApiTimeout(60_000); // A cold JVM's first lookup can take seconds.
        producer.start();
        var consumer = new DefaultMQPushConsumer(topic);
        consumer.setNamesrvAddr(nameServer);
        consumer.setMqClientApiTimeout(60_000);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(topic, "*");
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            messages.forEach(message -> consumed.add(message.getKeys()));
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();

        List<Way> ways = List.of(
            producer::send,
            message -> producer.send(message, new SelectMessageQueueByHash(), "one key"),
            message -> sendAsync(producer, message));
        var threads = new ArrayList<Thread>();
        var started = new CountDownLatch(2 * ways.size());
        for (Way way : ways) {
            for (int level : new int[] {0, 1}) {
                threads.add(new Thread(() -> keepSending(way, topic, level, started)));
            }
        }
        threads.forEach(Thread::start);
        started.await();
        System.out.println("sending");

        System.in.readAllBytes();
        stopping = true;
        for (Thread thread : threads) {
            thread.join();
        }
        while (!consumed.containsAll(sent)) {
            Thread.sleep(50);
        }
        System.out.println("consumed all " + sent.size());
        System.exit(0);
    }

    static void keepSending(Way way, String topic, int level, CountDownLatch started) {
        for (boolean first = true; !stopping; first = false) {
            var message = new Message(topic, "", UUID.randomUUID().toString(), new byte[100]);
            if (level > 0) {
                message.setDelayTimeLevel(level);
            }
            try {
                way.send(message);
                sent.add(message.getKeys());
                Thread.sleep(50);
            } catch (Exception e) {
                System.out.println("a send failed: " + e);
            }
            if (first) {
                started.countDown();
            }
        }
    }

    static void sendAsync(DefaultMQProducer producer, Message message) throws Exception {
        var result = new CompletableFuture<SendResult>();
        producer.send(message, new SendCallback() {
            public void onSuccess(SendResult sendResult) {
                result.complete(sendResult);
            }

            public void onException(Throwable e) {
                result.completeExceptionally(e);
            }
        });
        result.get();
    }
}
