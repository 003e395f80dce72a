"""From syntax trees to definitions, conditions and claims in index notation: reading a document as a person does."""
