def predict(rates):
    return rates > 0
