import java.nio.charset.StandardCharsets;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.message.Message;

/**
 * Closes unpaid orders through delayd's relay, with only RocketMQ's own client.
 * It places two orders and pays the second, so only the first is closed.
 * See docs/guides/rocketmq-producers.md.
 */
public final class Orders {
    private final DefaultMQProducer producer;
    private final String inbox;

    Orders(DefaultMQProducer producer, String inbox) {
        this.producer = producer;
        this.inbox = inbox;
    }

    /** Asks delayd to send the order to the topic after a delay, such as "30m" or a Duration's toString(). */
    void closeLater(String orderId, String order, String topic, String delay) throws Exception {
        Message message = new Message(inbox, "unpaid", orderId, order.getBytes(StandardCharsets.UTF_8));
        message.putUserProperty("DELAYD_TOPIC", topic);
        message.putUserProperty("DELAYD_DELAY", delay);
        message.putUserProperty("DELAYD_ID", "close-" + orderId);
        message.putUserProperty("shop", "hangzhou"); // Your own properties carry over.
        send(message);
    }

    void cancelClose(String orderId) throws Exception {
        Message message = new Message(inbox, new byte[1]); // RocketMQ wants a body, and the relay ignores it.
        message.putUserProperty("DELAYD_CANCEL", "close-" + orderId);
        send(message);
    }

    private void send(Message message) throws Exception {
        SendStatus status = producer.send(message).getSendStatus();
        if (status != SendStatus.SEND_OK) {
            throw new IllegalStateException(status + ": send it again; the id prevents a duplicate");
        }
    }

    public static void main(String[] args) throws Exception {
        if (args.length != 4) {
            System.err.println("usage: Orders NAME_SERVER INBOX TOPIC DELAY");
            System.exit(2);
        }
        DefaultMQProducer producer = new DefaultMQProducer("shop");
        producer.setNamesrvAddr(args[0]);
        producer.setSendMsgTimeout(10_000);
        producer.start();
        try {
            Orders orders = new Orders(producer, args[1]);
            // The client compresses a body of over 4 KiB, such as this.
            orders.closeLater("1", "{\"order\":1,\"note\":\"" + "ring twice ".repeat(500) + "\"}", args[2], args[3]);
            orders.closeLater("2", "{\"order\":2}", args[2], args[3]);
            orders.cancelClose("2");
        } finally {
            producer.shutdown();
        }
    }
}
