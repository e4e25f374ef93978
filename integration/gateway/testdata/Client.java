import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** A producer and a consumer of the test's topic, whose name server is the gateway. Checks tell their messages apart by key. */
final class Client {
    static final String GATEWAY = Checks.setting("GATEWAY");
    static final String TOPIC = Checks.setting("TOPIC");

    final DefaultMQProducer producer = start(new DefaultMQProducer(), GATEWAY);
    private final List<MessageExt> arrivals = new CopyOnWriteArrayList<>();

    Client() throws MQClientException {
        var consumer = consumer(TOPIC + "-reader", "*");
        consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
            arrivals.addAll(messages);
            return ConsumeOrderlyStatus.SUCCESS;
        });
        consumer.start();
    }

    /** Starts a producer that shares no connection with any other. */
    static <P extends DefaultMQProducer> P start(P producer, String nameServer) throws MQClientException {
        String name = UUID.randomUUID().toString();
        producer.setProducerGroup(name);
        producer.setInstanceName(name);
        producer.setNamesrvAddr(nameServer);
        producer.setSendMsgTimeout(Checks.PATIENCE);
        producer.setMqClientApiTimeout(Checks.PATIENCE);
        producer.start();
        return producer;
    }

    /** Returns a consumer of the topic that has yet to get a listener and start. */
    static DefaultMQPushConsumer consumer(String group, String tags) throws MQClientException {
        var consumer = new DefaultMQPushConsumer(group);
        consumer.setNamesrvAddr(GATEWAY);
        consumer.setMqClientApiTimeout(Checks.PATIENCE);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(TOPIC, tags);
        return consumer;
    }

    /** Returns a message whose key is also its body, with properties given as names and values in turn. */
    static Message message(String key, String... properties) {
        var message = new Message(TOPIC, "", key, key.getBytes(StandardCharsets.UTF_8));
        for (int i = 0; i < properties.length; i += 2) {
            message.getProperties().put(properties[i], properties[i + 1]);
        }
        return message;
    }

    static MessageQueue queue(int id) {
        return new MessageQueue(TOPIC, "broker-a", id);
    }

    /** Returns the messages with this key that have arrived so far, in their queue's order. */
    List<MessageExt> arrived(String key) {
        return arrivals.stream().filter(m -> key.equals(m.getKeys().split(" ")[0])).toList();
    }

    List<MessageExt> await(String key, int count) throws Exception {
        Checks.await(count + " of " + key, () -> arrived(key).size() >= count);
        return arrived(key);
    }

    /** Waits for a message, and asserts that delayd held it, at least until the given time. */
    MessageExt awaitHeld(String key, long due) throws Exception {
        MessageExt got = await(key, 1).get(0);
        Checks.assertTrue(heldByDelayd(got), key + " didn't come from delayd: " + got);
        Checks.assertTrue(got.getStoreTimestamp() >= due, key + " is " + (due - got.getStoreTimestamp()) + " ms early");
        return got;
    }

    /** Waits for a message, and asserts that it passed delayd by. */
    MessageExt awaitPassed(String key) throws Exception {
        MessageExt got = await(key, 1).get(0);
        Checks.assertTrue(!heldByDelayd(got), key + " came from delayd: " + got);
        return got;
    }

    private static boolean heldByDelayd(MessageExt message) {
        return message.getProperty("DELAYD_DUE_MS") != null;
    }

    static long in(long milliseconds) {
        return System.currentTimeMillis() + milliseconds;
    }
}
