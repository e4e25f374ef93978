package example.orders;

import example.orders.Order.State;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.messaging.MessagingException;
import org.springframework.stereotype.Service;

/** Places, pays for and closes orders. A map stands in for the shop's database. */
@Service
class Orders {
    private final Map<String, Order> orders = new ConcurrentHashMap<>();
    private final Timeouts timeouts;

    Orders(Timeouts timeouts) {
        this.timeouts = timeouts;
    }

    /** Stores the order before it sends the timeout, so that even a very short timeout finds it. */
    Order place(Duration payWithin) {
        String id = UUID.randomUUID().toString();
        Instant now = Instant.now().truncatedTo(ChronoUnit.MILLIS);
        Instant payBy = now.plus(payWithin);
        orders.put(id, new Order(id, State.UNPAID, now, payBy, null));
        try {
            String handle = timeouts.send(id, payBy);
            return orders.computeIfPresent(id, (key, order) -> order.withRecallHandle(handle));
        } catch (MessagingException e) {
            orders.remove(id); // With no timeout, it would stay open for ever.
            throw e;
        }
    }

    Optional<Order> find(String id) {
        return Optional.ofNullable(orders.get(id));
    }

    Optional<Order> pay(String id) {
        Optional<Order> order = settle(id, State.PAID);
        order.filter(o -> o.state() == State.PAID).map(Order::recallHandle).ifPresent(timeouts::recall);
        return order;
    }

    Optional<Order> close(String id) {
        return settle(id, State.CLOSED);
    }

    private Optional<Order> settle(String id, State outcome) {
        return Optional.ofNullable(orders.computeIfPresent(id, (key, order) -> order.settle(outcome)));
    }
}
