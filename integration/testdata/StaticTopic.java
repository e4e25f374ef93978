import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/**
 * Sends a delayed message to each queue of a static topic, and for each of eight keys. Then prints all
 * the topic's messages, queue by queue. A body starts with a queue's id or an order key, and this fails
 * if the message is on another queue than a Java producer would choose for that.
 *
 * <p>Arguments: GATEWAY NAME_SERVER TOPIC COUNT
 */
public class StaticTopic {
    @SuppressWarnings("deprecation") // Only this consumer leaves the offsets to its caller.
    public static void main(String[] args) throws Exception {
        DefaultMQProducer producer = new DefaultMQProducer("static-producer");
        DefaultMQPullConsumer consumer = new DefaultMQPullConsumer("static-reader");
        producer.setNamesrvAddr(args[0]);
        consumer.setNamesrvAddr(args[1]);
        producer.setSendMsgTimeout(60_000);
        try {
            producer.start();
            consumer.start();
            List<MessageQueue> queues = producer.fetchPublishMessageQueues(args[2]);
            for (MessageQueue queue : queues) {
                producer.send(delayed(args[2], "" + queue.getQueueId()), queue);
            }
            for (int i = 0; i < 8; i++) {
                producer.send(delayed(args[2], "order-" + i), new SelectMessageQueueByHash(), "order-" + i);
            }

            long[] offsets = new long[queues.size()];
            long deadline = System.currentTimeMillis() + 60_000;
            for (int left = Integer.parseInt(args[3]); left > 0; ) {
                if (System.currentTimeMillis() > deadline) {
                    throw new AssertionError(left + " messages are missing");
                }
                for (MessageQueue queue : queues) {
                    PullResult pulled = consumer.pull(queue, "*", offsets[queue.getQueueId()], 32);
                    offsets[queue.getQueueId()] = pulled.getNextBeginOffset();
                    for (MessageExt m : pulled.getMsgFoundList() == null ? List.<MessageExt>of() : pulled.getMsgFoundList()) {
                        String body = new String(m.getBody()), name = body.split(" ")[0];
                        int expected = name.matches("\\d+")
                                ? Integer.parseInt(name)
                                : new SelectMessageQueueByHash().select(queues, m, name).getQueueId();
                        if (expected != queue.getQueueId()) {
                            throw new AssertionError(body + " is on " + queue);
                        }
                        System.out.println("read " + body);
                        if (body.endsWith(" 9") && m.getProperty("DELAYD_DUE_MS") != null) {
                            System.out.println("through delayd");
                        }
                        left--;
                    }
                }
            }
        } finally {
            consumer.shutdown();
            producer.shutdown();
        }
    }

    static Message delayed(String topic, String name) {
        Message message = new Message(topic, (name + " 9").getBytes());
        message.setDelayTimeMs(100);
        return message;
    }
}
