import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;

/**
 * Reads a topic through a filter on one Chinese tag. The arguments are the name server, the topic,
 * and each message that must arrive, in order, as "BODY FLAG TTL".
 */
public class TagFilter {
    public static void main(String[] args) throws Exception {
        var want = List.of(args).subList(2, args.length);
        var arrivals = new LinkedBlockingQueue<String>();
        var consumer = new DefaultMQPushConsumer("tag-filter");
        consumer.setNamesrvAddr(args[0]);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(args[1], "\u8ba2\u5355\u8d85\u65f6"); // Escaped, since Java reads its source in the locale's encoding.
        consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
            messages.forEach(m -> arrivals.add(new String(m.getBody()) + " " + m.getFlag() + " " + m.getUserProperty("TTL")));
            return ConsumeOrderlyStatus.SUCCESS;
        });
        consumer.start();

        var got = new ArrayList<String>();
        while (got.size() < want.size() && !got.contains(null)) {
            got.add(arrivals.poll(2, TimeUnit.MINUTES));
        }
        System.out.println("got " + got + ", want " + want);
        System.exit(got.equals(want) ? 0 : 1);
    }
}
