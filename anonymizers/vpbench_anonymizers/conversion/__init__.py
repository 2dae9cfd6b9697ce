"""What the voice converters share: content features, vocoders and clustering.

The converters are knn-vc, private-knn-vc and asr-bn. This package imports only vpbench's public
modules, and none of the methods.
"""
