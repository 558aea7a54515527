"""From a scenario to its ranking: resolve, size, price, gate and rank."""
