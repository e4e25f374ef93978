package example.orders;

import example.orders.Order.State;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.stereotype.Service;

/** Places, pays for and closes orders. A map stands in for the shop's database. */
@Service
class Orders {
    private final Map<String, Order> orders = new ConcurrentHashMap<>();
    private final Timeouts timeouts;

    Orders(Timeouts timeouts) {
        this.timeouts = timeouts;
    }

    /** Places an order, unless its timeout can't be sent: it would then stay open for ever. */
    Order place(Duration payWithin) {
        Instant now = Instant.now().truncatedTo(ChronoUnit.MILLIS);
        Instant payBy = now.plus(payWithin);
        // The timeout is sent while the order's entry is locked, so that even a very short one finds its order.
        return orders.computeIfAbsent(UUID.randomUUID().toString(),
            id -> new Order(id, State.UNPAID, now, payBy, timeouts.send(id, payBy)));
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
        return Optional.ofNullable(orders.compute(id, (key, order) -> order == null ? null : order.settle(outcome)));
    }
}
