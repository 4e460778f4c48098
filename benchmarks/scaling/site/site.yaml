url: ${env.SHOP_URL}
