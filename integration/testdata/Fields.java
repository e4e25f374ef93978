import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;

/** Sends a batch of three, a message in each compression, and one to reject. Arguments: NAME_SERVER INBOX TOPIC. */
public final class Fields {
    static Message message(String inbox, String topic, String name) {
        Message m = new Message(inbox, "\u8ba2\u5355\u8d85\u65f6", "a b", -7, (name + " ").repeat(2000).getBytes(StandardCharsets.UTF_8), true);
        m.putUserProperty("DELAYD_TOPIC", topic);
        m.putUserProperty("DELAYD_DELAY", "1ms");
        m.putUserProperty("name", name);
        MessageAccessor.putProperty(m, "TTL", "60");
        return m;
    }

    public static void main(String[] args) throws Exception {
        DefaultMQProducer producer = new DefaultMQProducer("fields");
        producer.setNamesrvAddr(args[0]);
        producer.setSendMsgTimeout(60_000);
        producer.setMqClientApiTimeout(60_000);
        producer.start();
        try {
            List<Message> batch = new ArrayList<>();
            for (String name : List.of("first", "second", "third")) {
                batch.add(message(args[1], args[2], name));
            }
            producer.send(batch);
            for (CompressionType type : CompressionType.values()) {
                producer.setCompressType(type);
                producer.send(message(args[1], args[2], type.name()));
            }
            Message refused = message(args[1], "not-served", "reject");
            producer.setCompressType(CompressionType.LZ4);
            producer.send(refused);
        } finally {
            producer.shutdown();
        }
    }
}
