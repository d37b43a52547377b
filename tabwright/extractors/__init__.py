"""What proposes cells without the model: layout rules, a tagger and the table copier."""
