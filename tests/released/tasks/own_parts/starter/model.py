def predict(rates):
    return rates > 85
